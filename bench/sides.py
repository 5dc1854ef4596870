"""Each contender, as shuffled batches of a workload with checksums on."""

import collections
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import fastread as fr
from bench import (
    array_records,
    captions,
    dali_peers,
    packs,
    png,
    python_peers,
    tfdata_images,
    token_peers,
)
from bench.detection import Detection
from bench.photos import PhotoWorkload
from bench.recipes import Cifar, TarRecipe, TorchRecipe
from bench.workloads import CORES, SHARDS, Workload

# A side reads one epoch, or for ever if the number of epochs is None.
Side = Callable[[Workload, int | None], Iterable[dict[str, Any]]]


def fastread_numpy(workload: Workload, epochs: int | None) -> fr.Loader:
    """NumPy batches, with every option that the workload does not set at its default."""
    source, size = workload.source(), workload.batch_size
    loader = fr.Loader(
        source, size, shuffle=True, epochs=epochs, mixup=workload.mixup, cache=workload.cache
    )
    if workload.cache:  # A loader of the same files shares the cache.
        collections.deque(fr.Loader(source, size, cache=workload.cache), maxlen=0)
    return loader


def fastread_tf(workload: Workload, epochs: int | None) -> Any:
    """The same through `fr.tf.dataset`, which is what ratios are taken from."""
    return fr.tf.dataset(fastread_numpy(workload, epochs))


def fastread_torch(workload: Workload, epochs: int | None) -> Any:
    """The same through `fr.torch.dataset`, for the ratios over a DataLoader."""
    return fr.torch.dataset(fastread_numpy(workload, epochs))


def with_torchvision(form: str, workload: Workload, epochs: int | None) -> Any:
    """A DataLoader with torchvision's transforms. Call `import_framework` first."""
    from bench import detection_peers, torchvision_peers

    if isinstance(workload, Detection):
        return detection_peers.batches(workload, epochs, form)
    assert isinstance(workload, TorchRecipe)
    if isinstance(workload, TarRecipe):
        return torchvision_peers.tar_batches(workload, epochs, tuned=form == "tuned")
    return torchvision_peers.batches(workload, epochs, torchvision_peers.FORMS[form])


def tfdata_parallel(workload: Workload, epochs: int | None) -> Any:
    """One pipeline, which parses several batches at once."""
    import tensorflow as tf

    return _tuned(_parsed(workload, workload.files(), epochs, tf.data.AUTOTUNE))


def tfdata_split(workload: Workload, epochs: int | None) -> Any:
    """A serial pipeline for each core over its share of the files, which is often faster."""
    import tensorflow as tf

    ways = min(SHARDS, CORES)
    files = tf.constant(workload.files())
    return _tuned(
        tf.data.Dataset.range(ways).interleave(
            lambda way: _parsed(workload, files[way::ways], epochs, None),
            cycle_length=ways,
            num_parallel_calls=ways,
        )
    )


def tfdata_many_reads(workload: Workload, files: list[str], reads: int) -> Any:
    """One epoch with this many reads in flight, each on a thread of its own, for slow storage."""
    import tensorflow as tf

    dataset = _parsed(workload, files, 1, tf.data.AUTOTUNE, reads)
    return _tuned(dataset, threads=reads + CORES)


OURS = "fastread"
NUMPY = "fastread-numpy"
DALI = "dali-cpu"
GRAIN = "grain"
DATASETS_WORKERS = "datasets-workers"
DATASETS_PEERS: dict[str, Side] = {
    "datasets": functools.partial(token_peers.datasets_loader, in_workers=False),
    DATASETS_WORKERS: functools.partial(token_peers.datasets_loader, in_workers=True),
}
_FILE_FORMS = {f"torchvision-{form}": form for form in ("pillow", "tensors", "tuned")}
_TAR_FORMS = {f"webdataset-{form}": form for form in ("pillow", "tuned")}
TORCHVISION_PEERS = _FILE_FORMS | _TAR_FORMS
_FRAMEWORKS = {NUMPY: "fastread", DALI: "nvidia.dali", "dataloader": "torch", "spdl": "spdl.io"}


def torchvision_folder() -> Path:
    """Returns where `make bench` installs torchvision, with the PyTorch that it was built for."""
    return Path(os.environ.get("FASTREAD_BENCH_TORCHVISION") or Path(sys.prefix, "torchvision"))


def import_framework(workload: Workload, side: str) -> None:
    """Imports what a side needs, into a fresh process, before its time or memory is counted."""
    if side in TORCHVISION_PEERS:
        sys.path.insert(0, str(torchvision_folder()))
        importlib.import_module("bench.detection_peers")
    elif side == GRAIN or side in DATASETS_PEERS:
        importlib.import_module("torch")
        importlib.import_module("grain" if side == GRAIN else "datasets")
    elif side in _FRAMEWORKS or sides_of(workload)[side] in (fastread_torch, captions.in_torch):
        importlib.import_module(_FRAMEWORKS.get(side, "torch"))
    else:
        # TensorFlow starts its runtime at the first op, which no side should be charged for.
        list(importlib.import_module("tensorflow").data.Dataset.range(1).map(lambda n: n))


def sides_of(workload: Workload) -> dict[str, Side]:
    """Returns fastread's two sides, then the peers."""
    if isinstance(workload, TorchRecipe):
        in_tars = isinstance(workload, TarRecipe)
        forms = (_TAR_FORMS if in_tars else _FILE_FORMS).items()
        peers: dict[str, Side] = {
            side: functools.partial(with_torchvision, form) for side, form in forms
        }
        peers |= {DALI: dali_peers.tars} if in_tars else {}
        return {OURS: fastread_torch, NUMPY: fastread_numpy, **peers}
    if isinstance(workload, captions.Captions):
        ours: dict[str, Side] = {OURS: captions.in_torch, NUMPY: captions.with_captions}
        return {**ours, captions.IMAGES_ALONE: fastread_torch}
    if isinstance(workload, packs.Packs) and not workload.split:
        return {OURS: fastread_torch, NUMPY: fastread_numpy, GRAIN: packs.grain_first_fit}
    if isinstance(workload, array_records.ArrayRecords):
        grain = array_records.grain_examples
        return {OURS: fastread_torch, NUMPY: fastread_numpy, GRAIN: grain, **DATASETS_PEERS}
    sides: dict[str, Side] = {
        OURS: fastread_tf,
        NUMPY: fastread_numpy,
        "tf.data-parallel": tfdata_parallel,
        "tf.data-split": tfdata_split,
    }
    if isinstance(workload, PhotoWorkload) and not isinstance(workload, Cifar):
        sides |= {
            DALI: dali_peers.pngs if isinstance(workload, png.Pngs) else dali_peers.jpegs,
            "dataloader": python_peers.dataloader,
            "spdl": python_peers.spdl,
        }
    return sides


def _parsed(
    workload: Workload,
    files: Any,
    epochs: int | None,
    parallel_calls: Any,
    reads: int | None = None,
) -> Any:
    import tensorflow as tf

    if isinstance(workload, packs.Packs):
        return packs.tfdata_split_packs(workload, files, epochs, parallel_calls)
    if isinstance(workload, png.Pngs):
        return tfdata_images.pngs(workload, files, epochs, parallel_calls)
    if isinstance(workload, Cifar):
        return tfdata_images.cifar(workload, files, epochs, parallel_calls)
    if isinstance(workload, PhotoWorkload):
        return tfdata_images.jpegs(workload, files, epochs, parallel_calls, reads)

    def spec_of(feature: Any) -> Any:
        if isinstance(feature, fr.Raw | fr.Bytes | fr.Category):
            return tf.io.FixedLenFeature([], tf.string)
        if None in feature.shape:
            return tf.io.RaggedFeature(feature.dtype, row_splits_dtype=tf.int64)
        return tf.io.FixedLenFeature(feature.shape, feature.dtype)

    specs = {
        member.key or key: spec_of(member)
        for key, feature in workload.features.items()
        for member in (feature.features if isinstance(feature, fr.Stack) else [feature])
    }

    def decoded(feature: Any, key: str, parsed: dict[str, Any]) -> Any:
        if isinstance(feature, fr.Stack):
            return tf.stack([decoded(member, member.key, parsed) for member in feature.features], 1)
        if isinstance(feature, fr.Category):
            return tf.strings.to_hash_bucket_fast(parsed[key], feature.buckets)
        if isinstance(feature, fr.Raw):
            values = tf.io.decode_raw(parsed[key], feature.stored)
            shape = tf.concat([[-1], feature.shape], 0)
            return tf.cast(tf.reshape(values, shape), feature.dtype or feature.stored)
        return parsed[key]

    def parse(records: Any) -> dict[str, Any]:
        parsed = tf.io.parse_example(records, specs)
        return {key: decoded(feature, key, parsed) for key, feature in workload.features.items()}

    records = tf.data.TFRecordDataset(
        files, workload.compression, buffer_size=8 << 20, num_parallel_reads=reads
    )
    shuffled = records.repeat(epochs).shuffle(workload.peer_buffer)
    return shuffled.batch(workload.batch_size).map(parse, num_parallel_calls=parallel_calls)


def _tuned(dataset: Any, threads: int = 0) -> Any:
    """Gives the dataset a pool of its own, by default with a thread for each core."""
    import tensorflow as tf

    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = threads
    return dataset.prefetch(tf.data.AUTOTUNE).with_options(options)
