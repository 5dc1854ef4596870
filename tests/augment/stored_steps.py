"""An Image with every step.

`PYTHONPATH=tests python tests/augment/stored_steps.py` writes its two fixtures.
"""

import pickle

import tensorflow as tf
from support import FIXTURES, fixture_scratch

import fastread as fr
from fastread import aug

STEPS = (
    aug.Shuffled([aug.Brightness((0.5, 1.5)), aug.Contrast((0.5, 1.5)), aug.Hue((-0.1, 0.1))]),
    aug.OneOf([aug.Saturation((0, 2)), aug.Sharpness((0, 2)), aug.Identity(), aug.Gray()], n=2),
    aug.Compose([aug.Posterize((4, 8)), aug.Solarize(200), aug.SolarizeAdd((0, 9))], p=0.5),
    aug.OneOf([aug.AutoContrast(), aug.Equalize(), aug.Invert(p=0.5)]),
    aug.OneOf([aug.Blur(aug.Normal(1, 0.5, 0.1, 2)), aug.Noise(aug.Choice([2, 5]))]),
    aug.Rotate((-20, 20), p=0.5),
    aug.OneOf([aug.Shear((-9, 9), (0, 5)), aug.Shear(y=(0, 0.2), slope=True, corner=True)]),
    aug.OneOf([aug.Translate((0, 0.1)), aug.Translate(y=(-3, 3), pixels=True, whole=True)]),
    aug.OneOf(
        [
            aug.ColorJitter(0.4, 0.4, 0.2, 0.1),
            aug.RandAugment(2, 9),
            aug.RandAugment(1, 9, style="timm", spread=0.5),
            aug.TrivialAugment(),
            aug.AutoAugment("cifar10"),
        ]
    ),
    aug.OneOf([aug.Erase(value="noise"), aug.Erase((0.1, 0.2), (1, 2), (1, 2, 3))], p=0.7),
)
IMAGE = fr.Image((12, 16), augment=STEPS, dtype="float32")


def loader():
    """It reads v1.png from the current folder."""
    return fr.Loader(fr.files(["v1.png"] * 32, IMAGE), 32, seed=5)


def write_fixtures():
    (FIXTURES / "v2-augment.pickle").write_bytes(pickle.dumps(loader(), 4))

    @tf.function(input_signature=[])
    def batch():
        return fr.tf.dataset(loader()).get_single_element()

    model = tf.Module()
    model.batch = batch
    tf.saved_model.save(model, FIXTURES / "v2-augment-model")


if __name__ == "__main__":
    with fixture_scratch("v1.png"):
        write_fixtures()
