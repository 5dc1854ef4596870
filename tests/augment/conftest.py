import oracles
import pytest


@pytest.fixture(scope="session")
def v2():
    return oracles.torchvision_v2()


@pytest.fixture(scope="session")
def timm():
    return oracles.timm_data("auto_augment")
