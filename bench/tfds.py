"""Measures `fr.tfds` with its default features, beside TFDS's own `as_dataset`.

Both sides shuffle, decode every feature, and feed tf.data batches without end. TFDS does not cache.
"""

import io
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import fastread as fr
from bench.comparison import Row, arguments, compare, rate_of, show
from bench.measure import in_fresh_process

STEPS = 32
SHARDS = 8
BATCH_SIZES = {"images": 256, "episodes": 4}
ROWS = {"images": 16_384, "episodes": 256}
PEERS = {"images": ("batched", "buffered"), "episodes": ("steps", "undecoded")}


def _offline_tfds() -> Any:
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


def _picture(rng: np.random.Generator, side: int, kind: str) -> io.BytesIO:
    coarse = PIL.Image.fromarray(rng.integers(256, size=(side // 4, side // 4, 3), dtype=np.uint8))
    coarse.resize((side, side)).save(file := io.BytesIO(), kind)
    return io.BytesIO(file.getvalue())


def _step(rng: np.random.Generator) -> dict[str, Any]:
    return {
        "image": _picture(rng, 128, "JPEG"),
        "embedding": rng.random(512, np.float32),
        "action": rng.random(7, np.float32),
        "reward": 1.0,
        "is_last": False,
    }


def prepare(folder: Path, part: str) -> None:
    """Writes a set that is shaped like CIFAR-10, or like a robot's episodes in RLDS."""
    tfds, rng = _offline_tfds(), np.random.default_rng(0)
    kinds = tfds.features
    rows: list[Any]
    if part == "images":
        features = {"image": kinds.Image(shape=(32, 32, 3)), "label": np.int64}
        rows = [{"image": _picture(rng, 32, "PNG"), "label": n % 10} for n in range(512)]
    else:
        step = {
            "image": kinds.Image(shape=(128, 128, 3), encoding_format="jpeg"),
            "embedding": kinds.Tensor(shape=(512,), dtype=np.float32),
            "action": kinds.Tensor(shape=(7,), dtype=np.float32),
            "reward": np.float32,
            "is_last": np.bool_,
        }
        features = {"steps": kinds.Dataset(step)}
        rows = [{"steps": [_step(rng) for _ in range(STEPS)]} for _ in range(8)]
    connector = kinds.FeaturesDict(features)
    records = list(map(connector.serialize_example, rows))
    folder.mkdir(parents=True)
    for shard in range(SHARDS):
        with fr.Writer(folder / f"set-train.tfrecord-{shard:05}-of-{SHARDS:05}") as writer:
            for n in range(ROWS[part] // SHARDS):
                writer.write(records[n % len(records)])
    split = tfds.core.SplitInfo("train", [ROWS[part] // SHARDS] * SHARDS, num_bytes=0)
    tfds.folder_dataset.write_metadata(
        data_dir=folder, features=connector, split_infos=[split], check_data=False
    )


def ours(folder: Path, part: str) -> Any:
    source = fr.tfds(folder, "train")
    return fr.tf.dataset(fr.Loader(source, BATCH_SIZES[part], shuffle=True, epochs=None))


def theirs(folder: Path, part: str, form: str) -> Any:
    import tensorflow as tf

    tfds, size, auto = _offline_tfds(), BATCH_SIZES[part], tf.data.AUTOTUNE
    builder = tfds.builder_from_directory(folder)
    config = tfds.ReadConfig(try_autocache=False, skip_prefetch=True)
    read = partial(builder.as_dataset, "train", shuffle_files=True, read_config=config)
    if form == "batched":  # It shuffles only the files, which is less work.
        return read(batch_size=size).repeat().prefetch(auto)
    if form == "steps":
        steps = read().repeat().interleave(lambda row: row["steps"], size, STEPS, auto)
        return steps.batch(size * STEPS).prefetch(auto)
    skip = {"image": tfds.decode.SkipDecoding()}
    if form == "buffered":
        batches = read(decoders=skip).repeat().shuffle(2048).batch(size)
        decode = tf.io.decode_png
    else:
        episodes = read(decoders={"steps": tfds.decode.SkipDecoding()}).repeat()
        batches = episodes.map(lambda row: row["steps"]).rebatch(size * STEPS)
        decode = tf.io.decode_jpeg

    def decoded(batch: dict[str, Any]) -> dict[str, Any]:
        return {**batch, "image": tf.map_fn(decode, batch["image"], fn_output_signature=tf.uint8)}

    return batches.map(decoded, auto).prefetch(auto)


def results(scratch: Path, args: Any) -> Iterator[Row]:
    for part in args.parts:
        folder = scratch / part / "set/1.0.0"
        in_fresh_process(prepare, folder, part)
        makers = [partial(ours, folder, part)]
        makers += [partial(theirs, folder, part, form) for form in PEERS[part]]
        sides = [partial(rate_of, make, BATCH_SIZES[part], args.seconds) for make in makers]
        yield compare(f"{part}, over TFDS's faster form", [*sides], None, args.rounds)


def main() -> int:
    args = arguments(__doc__, list(ROWS)).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return show(results(Path(scratch), args))


if __name__ == "__main__":
    sys.exit(main())
