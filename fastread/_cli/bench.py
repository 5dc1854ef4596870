"""Times your data through fastread, and through tf.data if that is installed."""

import argparse
import os
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import fastread as fr
from fastread._base.progress_bar import progress_bar
from fastread._cli.data import add_paths, images_of, open_data
from fastread._cli.data.coco import coco_at
from fastread._cli.output import add_json_flag, at_least_one, print_json, print_table
from fastread._cli.recipe import Recipe, load_recipe, loader_of, split_recipe
from fastread._features.sequence import image_of
from fastread._layout.binding import BoundFeature
from fastread._layout.nests import flattened, map_tree

_SAMPLES = 10_000
_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, images=True, recipes=True)
    add = parser.add_argument
    add("--batch-size", type=at_least_one, help="(default: the loader's, 64 with images, or 1,024)")
    add("--size", type=at_least_one, help="that images are resized to (default: 224)")
    add("--window", type=at_least_one, help="stream through this many rows, and do not permute all")
    add("--threads", type=at_least_one, help="(default: one for each core)")
    add("--device", help="gpu or gpu:N decodes the images there, and finds the best cpu_share")
    add("--seconds", type=float, default=5, help="timed for each reader (default: 5)")
    add("--no-tf", action="store_true", help="leave tf.data out")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if not 0 < args.seconds < 1e6:
        raise ValueError(f"--seconds must be over 0, not {args.seconds}")
    spec, paths = split_recipe(args.paths)
    recipe: Recipe
    if spec is None:
        recipe, has_peer = _source_of(paths, args.split, args.size or 224)
    else:
        recipe, has_peer = load_recipe(spec), False
    if isinstance(recipe, fr.Image) or (spec and (paths or args.size or args.split)):
        raise ValueError(
            f"{spec} must be a source or a loader, with no other path, --size or --split"
        )
    options = {name: value for name in ("window", "threads") if (value := getattr(args, name))}
    if isinstance(recipe, fr.Loader):
        source, size = recipe.source, args.batch_size or recipe.batch_size
        if (collate := recipe._options["collate"]) is not None:
            options["collate"] = partial(_collate_and_count, collate)
    else:
        source, size = recipe, args.batch_size or (64 if _has_images(recipe) else 1024)
        options["shuffle"] = True
    if args.device:
        source = _with_images(source, device=args.device)
        has_peer = has_peer and args.device == "cpu"
        if not _has_images(source):
            raise ValueError("--device says where images are decoded, and this data has none")
    rates, stats_of = {}, {}
    for share in _SHARES if source._layout.gpu_images else (None,):
        name = "fastread" if share is None else f"fastread, cpu_share={share:g}"
        read = source if share is None else _with_images(source, cpu_share=share)
        with loader_of(recipe, size, source=read, epochs=None, **options) as loader:
            rates[name] = _rate(name, map(_rows_in, loader), args.seconds)
            stats_of[name] = loader.stats(), share
    stats, best_share = stats_of[max(rates, key=rates.__getitem__)]
    local = has_peer and not any("://" in path for path in source.paths)
    if not args.no_tf and local and find_spec("tensorflow") is not None:
        rates["tf.data"] = _rate("tf.data", _tf_batch_sizes(source, size), args.seconds)

    bottleneck = stats["bottleneck"]
    stages = {name: seconds for name, seconds in stats["stage_seconds"].items() if seconds}
    if args.json:
        found = {"bottleneck": bottleneck, "advice": stats["advice"], "stage_seconds": stages}
        found |= {} if best_share is None else {"best_cpu_share": best_share}
        print_json({"rows_per_second": rates, "batch_size": size, **found})
        return 0
    mb = stats["bytes"] / stats["rows"] / 1e6
    print_table(
        ["Reader", "Rows/s", "MB/s"], ([n, round(r), round(r * mb)] for n, r in rates.items())
    )
    shares = (f"{name} {seconds / sum(stages.values()):.0%}" for name, seconds in stages.items())
    print(f"\nTime: {', '.join(shares)}\nBottleneck: {bottleneck}. {stats['advice']}")
    if best_share is not None:
        print(f"Fastest here: Image(..., cpu_share={best_share:g}).")
    return 0


def _source_of(paths: list[str], split: str | None, size: int) -> tuple[fr.Source, bool]:
    """Returns a source of every key, with images resized, and whether tf.data can do the same."""
    if coco := coco_at(paths, split):
        return coco.with_boxes(fr.Image(size), fr.Boxes(upright=True)), False
    if files := images_of(paths):
        return fr.files(files, {"image": fr.Image(size)}), True
    data = open_data(paths, split)
    features = data.features_to_batch(data.survey(_SAMPLES), size, annotations=False)
    source = data.source(features or fr.Record())
    return source, bool(features) and data.is_read_by_tensorflow()


def _has_images(source: fr.Source) -> bool:
    return any(image_of(entry.feature) for entry in flattened(source._tree))


def _with_images(source: fr.Source, **options: Any) -> fr.Source:
    """Returns the source with these options in each Image."""

    def feature(own: Any) -> Any:
        return replace(own, **options) if isinstance(own, fr.Image) else own

    def bound(own: BoundFeature) -> BoundFeature:
        later = tuple((feature(each), names) for each, names in own.later_variants)
        return replace(own, feature=feature(own.feature), later_variants=later)

    if source._layout.mapped:
        raise ValueError("a source with a map cannot have GPU images; leave --device out")
    return source._with(None, map_tree(bound, source._tree), map_tree(feature, source.features))


def _collate_and_count(collate: Any, rows: list[Any], rng: Any) -> range:
    """Runs the user's function, whose own result need not show how many rows it has."""
    collate(rows, rng)
    return range(len(rows))


def _rows_in(batch: Any) -> int:
    while isinstance(batch, dict | tuple):
        batch = next(iter(batch.values())) if isinstance(batch, dict) else batch[0]
    return len(batch)


def _rate(name: str, sizes: Iterable[int], seconds: float) -> float:
    """Returns rows a second, after a warm-up of a quarter as long."""
    batches, begun = iter(sizes), time.perf_counter()
    with progress_bar(f"Timing {name}", lambda: (time.perf_counter() - begun, 1.25 * seconds)):
        next(batches)
        for span in (seconds / 4, seconds):
            start, rows = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < span or not rows:
                rows += next(batches)
    return rows / elapsed


def _tf_batch_sizes(source: fr.Source, size: int) -> Iterable[int]:
    """The usual tuned pipeline: interleaved files, parallel maps, batched parsing, no order."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    auto, features, row_set = tf.data.AUTOTUNE, source.features, source._row_sets[0]
    images = {key: f.size for key, f in features.items() if isinstance(f, fr.Image)}

    def spec(feature: Any) -> Any:
        if isinstance(feature, fr.Image):
            return tf.io.FixedLenFeature([], tf.string)
        dtype = getattr(feature, "dtype", tf.string)
        varies = None in feature.shape
        return tf.io.RaggedFeature(dtype) if varies else tf.io.FixedLenFeature(feature.shape, dtype)

    lists = {
        f.feature.key or key: tf.io.RaggedFeature(getattr(f.feature, "dtype", tf.string))
        for key, f in features.items()
        if isinstance(f, fr.Sequence)
    }
    specs = {key: spec(f) for key, f in features.items() if not isinstance(f, fr.Sequence)}

    def parse(records: Any) -> Any:
        if not lists:
            return tf.io.parse_example(records, specs)
        return tf.io.parse_sequence_example(records, specs, lists)[:2]

    def decode(content: Any, shape: Any) -> Any:
        pixels = tf.io.decode_image(content, 3, expand_animations=False)
        return tf.cast(tf.image.resize(pixels, shape), tf.uint8)

    def with_images(record: Any) -> Any:
        row = tf.io.parse_single_example(record, specs)
        return {**row, **{key: decode(row[key], shape) for key, shape in images.items()}}

    plain = tf.autograph.experimental.do_not_convert
    if not row_set.file_sets[0].record_kind.has_keys:  # Image files.
        paths = tf.data.Dataset.from_tensor_slices(source.paths).repeat().shuffle(10_000)
        rows = paths.map(plain(lambda path: decode(tf.io.read_file(path), images["image"])), auto)
        batches = rows.batch(size)
    else:
        kinds = [kind.upper().replace("NONE", "") for _, kind in row_set.native.files()]
        files = tf.data.Dataset.from_tensor_slices((source.paths, kinds)).repeat()
        read = plain(lambda path, kind: tf.data.TFRecordDataset(path, kind, 8 << 20))
        records = files.interleave(read, num_parallel_calls=auto).shuffle(1000)
        if images:
            batches = records.map(plain(with_images), auto).ragged_batch(size)
        else:
            batches = records.batch(size).map(plain(parse), auto)
    options = tf.data.Options()
    options.deterministic = False
    try:
        yield from (size for _ in batches.prefetch(auto).with_options(options))
    except tf.errors.OpError as error:
        raise ValueError(f"tf.data failed; pass --no-tf. It said: {error.message}") from None
