"""Which GPU a rank takes."""

import sys
from types import SimpleNamespace as Fake

import pytest

from fastread._gpu import rank_gpu, requirements
from fastread._gpu.rank_gpu import gpu_of_rank


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    for name in (*rank_gpu._LOCAL_RANKS, "FASTREAD_DALI_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("torch", "jax", "tensorflow"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize(
    ("variables", "gpus", "expected"),
    [
        ({}, 8, 0),
        ({"LOCAL_RANK": "3"}, 8, 3),
        ({"LOCAL_RANK": "3"}, 1, 0),
        ({"LOCAL_RANK": "5"}, 4, 1),
        ({"LOCAL_RANK": "-1", "SLURM_LOCALID": "2"}, 4, 2),
        ({"LOCAL_RANK": "1", "SLURM_LOCALID": "0"}, 4, 1),
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "2", "SLURM_LOCALID": "0"}, 4, 2),
        ({"MPI_LOCALRANKID": "3", "RANK": "7"}, 4, 3),
    ],
)
def test_the_launchers_local_rank_picks_among_the_visible_gpus(
    monkeypatch, variables, gpus, expected
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert gpu_of_rank(gpus) == expected


def test_a_local_rank_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "two")
    with pytest.raises(ValueError, match="LOCAL_RANK must be a number, not 'two'"):
        gpu_of_rank(4)


@pytest.mark.parametrize(
    ("started", "current", "used", "expected"),
    [
        (False, 3, [3], 2),
        (True, 3, [], 3),
        (True, 0, [0], 0),
        (True, 0, [2], 2),
        (True, 0, [0, 2], 2),
        (True, 0, [], 2),
    ],
)
def test_pytorchs_choice_comes_first(monkeypatch, started, current, used, expected):
    monkeypatch.setenv("LOCAL_RANK", "2")
    cuda = Fake(
        is_initialized=lambda: started, current_device=lambda: current, memory_reserved=used.count
    )
    monkeypatch.setitem(sys.modules, "torch", Fake(cuda=cuda))
    assert gpu_of_rank(4) == expected


def test_jaxs_default_device_and_tensorflows_only_visible_one_come_first(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    visible = [Fake(name="/physical_device:GPU:1"), Fake(name="/physical_device:GPU:3")]
    config = Fake(get_visible_devices=lambda _: visible)
    monkeypatch.setitem(sys.modules, "tensorflow", Fake(config=config))
    assert gpu_of_rank(4) == 2
    visible.pop()
    assert gpu_of_rank(4) == 1
    config = Fake(jax_default_device=Fake(platform="gpu", local_hardware_id=0))
    monkeypatch.setitem(sys.modules, "jax", Fake(config=config))
    assert gpu_of_rank(4) == 0


def test_only_a_gpu_with_no_number_follows_the_rank(monkeypatch):
    def answer(value):
        return lambda out: setattr(out._obj, "value", value)

    fake = Fake(cuInit=lambda _: 0, cuDeviceGetCount=answer(4), cuDriverGetVersion=answer(13000))
    monkeypatch.setattr(requirements, "driver", lambda: fake)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert [requirements.device_number(name) for name in ("gpu", "gpu:0", "gpu:3")] == [2, 0, 3]
