"""The photo recipes in torchvision's transforms, in a DataLoader with a worker for each core.

Import this module through `sides.import_framework`, which finds a torchvision that works.
"""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import torch
from torchvision.io import decode_image
from torchvision.transforms import v2

import fastread as fr
from bench.recipes import CLASSES, TarRecipe, TorchRecipe
from bench.workloads import CORES, SHARDS

Step = Callable[[Any], Any]

_MIXUP_ALPHA, _CUTMIX_ALPHA = 0.8, 1.0
_NORMALISE = v2.Normalize(fr.IMAGENET_MEAN, fr.IMAGENET_STD, inplace=True)
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32), _NORMALISE]
_ERASE = v2.RandomErasing(0.25, inplace=True)
_MIX = v2.RandomChoice(
    [
        v2.MixUp(alpha=_MIXUP_ALPHA, num_classes=CLASSES),
        v2.CutMix(alpha=_CUTMIX_ALPHA, num_classes=CLASSES),
    ]
)
_MEAN = torch.tensor(fr.IMAGENET_MEAN)[:, None, None]
_SCALE = 1 / torch.tensor(fr.IMAGENET_STD)[:, None, None]


class Form(NamedTuple):
    """One way to write the recipes."""

    decode: Callable[[str], Any]
    tuned: bool = False
    """Whether each step runs on the kind of image that is faster for it. Batches then leave the
    workers as uint8, which is a quarter of the traffic, and are normalised and mixed in place."""


def _as_tensor(file: Any) -> Any:
    return decode_image(file, mode="RGB")


FORMS = {
    "pillow": Form(lambda path: PIL.Image.open(path).convert("RGB")),
    "tensors": Form(_as_tensor),
    "tuned": Form(_as_tensor, tuned=True),
}


def batches(workload: TorchRecipe, epochs: int | None, form: Form) -> Iterator[dict[str, Any]]:
    """Gives fastread's entries, but the local views as a list, since stacking them is a copy."""
    collate = torch.utils.data.default_collate
    mixes_in_workers = workload.mixup is not None and not form.tuned
    in_workers = (lambda rows: _mixed(collate(rows))) if mixes_in_workers else collate
    loader = data_loader(_Rows(workload, form), workload, epochs, in_workers)
    finish = _finished_views if workload.mixup is None else _finished_and_mixed
    yield from map(finish, loader) if form.tuned else loader


def data_loader(rows: Any, workload: TorchRecipe, epochs: int | None, collate: Step) -> Any:
    """Returns a shuffled DataLoader whose workers go on from one epoch to the next."""
    passes = itertools.islice(itertools.count(), epochs)
    order = (random.sample(range(workload.records), workload.records) for _ in passes)
    torch.set_num_threads(1)  # The workers have the cores.
    return torch.utils.data.DataLoader(
        rows,
        workload.batch_size,
        sampler=itertools.chain.from_iterable(order),
        num_workers=CORES,
        collate_fn=collate,
        multiprocessing_context="fork",
    )


def tar_batches(workload: TarRecipe, epochs: int | None, tuned: bool) -> Iterator[dict[str, Any]]:
    """The webdataset library, with Pillow as its manual has it, or else as the tuned form."""
    import webdataset

    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), *([] if tuned else TO_FLOATS)]
    augment = v2.Compose(steps)

    def row_of(sample: dict[str, Any]) -> tuple[Any, int]:
        if not tuned:
            return augment(sample["jpg"]), sample["cls"]
        encoded = torch.frombuffer(bytearray(sample["jpg"]), dtype=torch.uint8)
        return augment(_as_tensor(encoded)), int(sample["cls"])

    samples = webdataset.WebDataset(workload.files() * (epochs or 1000), shardshuffle=SHARDS)
    samples = samples.shuffle(workload.peer_buffer)
    loader = torch.utils.data.DataLoader(
        (samples if tuned else samples.decode("pil")).map(row_of),
        workload.batch_size,
        num_workers=CORES,
        multiprocessing_context="fork",
    )
    torch.set_num_threads(1)  # The workers have the cores.
    for images, labels in loader:
        yield {"image": normalised(images) if tuned else images, "label": labels}


class _Rows:
    def __init__(self, workload: TorchRecipe, form: Form) -> None:
        self._paths, self._decode = workload.photo_files(), form.decode
        self._labelled = workload.mixup is not None
        policy = v2.RandAugment(2, 9, interpolation=v2.InterpolationMode.BILINEAR)
        last = [] if form.tuned else [*TO_FLOATS, _ERASE]
        self._recipe = v2.Compose([*_cropped(224, (0.08, 1)), policy, *last])
        self._first = _dino_view(form, 224, (0.4, 1), blur=1)
        self._second = _dino_view(form, 224, (0.4, 1), blur=0.1, solarize=0.2)
        self._local = _dino_view(form, 96, (0.05, 0.4), blur=0.5)

    def __getitem__(self, row: int) -> dict[str, Any]:
        image = self._decode(self._paths[row])
        if self._labelled:
            return {"image": self._recipe(image), "label": row % CLASSES}
        local = [self._local(image) for _ in range(8)]
        return {"first": self._first(image), "second": self._second(image), "local": local}


def _cropped(size: int, area: tuple[float, float]) -> list[Step]:
    crop = v2.RandomResizedCrop(size, area, interpolation=v2.InterpolationMode.BICUBIC)
    return [crop, v2.RandomHorizontalFlip()]


def _dino_view(
    form: Form, size: int, area: tuple[float, float], blur: float, solarize: float = 0
) -> Any:
    jitter = v2.ColorJitter(0.4, 0.4, 0.2, 0.1)
    jitters = [v2.ToPILImage(), jitter, v2.PILToTensor()] if form.tuned else [jitter]
    steps = [
        *_cropped(size, area),
        v2.RandomApply(jitters, 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(9, (0.1, 2.0))], blur),
        *([v2.RandomSolarize(128, solarize)] if solarize else []),
    ]
    return v2.Compose(steps if form.tuned else [*steps, *TO_FLOATS])


def _mixed(batch: dict[str, Any]) -> dict[str, Any]:
    images, targets = _MIX(batch["image"], batch["label"])
    return {"image": images, "label": targets}


def normalised(pixels: Any) -> Any:
    """An image at a time, so that it stays in the cache. NumPy asks the kernel for huge pages."""
    images = torch.from_numpy(np.empty(pixels.shape, np.float32))
    for source, image in zip(pixels, images, strict=True):
        image.copy_(source).sub_(_MEAN).mul_(_SCALE)
    return images


def _finished_views(batch: dict[str, Any]) -> dict[str, Any]:
    large = {key: normalised(batch[key]) for key in ("first", "second")}
    return {**large, "local": list(map(normalised, batch["local"]))}


def _finished_and_mixed(batch: dict[str, Any]) -> dict[str, Any]:
    """Does what `_ERASE` and `_MIX` do, with no copy of the batch."""
    images = normalised(batch["image"])
    for image in images:
        _ERASE(image)
    pairs = zip(images, [*images[1:], images[0].clone()], strict=True)
    if random.random() < 0.5:
        share = random.betavariate(_MIXUP_ALPHA, _MIXUP_ALPHA)
        for image, partner in pairs:
            image.lerp_(partner, share)
    else:
        side = images.shape[-1]
        reach = int(side * random.betavariate(_CUTMIX_ALPHA, _CUTMIX_ALPHA) ** 0.5 / 2)
        centres = random.choices(range(side), k=2)
        rows, columns = (slice(max(at - reach, 0), at + reach) for at in centres)
        share = images[0, 0, rows, columns].numel() / side**2
        for image, partner in pairs:
            image[:, rows, columns] = partner[:, rows, columns]
    labels = torch.nn.functional.one_hot(batch["label"], CLASSES).float()
    return {"image": images, "label": labels.lerp(labels.roll(-1, 0), share)}
