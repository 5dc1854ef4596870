"""Measures reading over a slow network, and exits with 1 if a target is missed."""

import http.client
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import PIL.Image

import fastread as fr
from bench.bare_client import bare_bytes_per_second
from bench.comparison import Row, arguments, compare, rate_of, show
from bench.measure import in_fresh_process, own_mb
from bench.photos import PHOTO_WORKLOADS, add_photos_flag, find_photos
from bench.slow_server import slow_server
from bench.workloads import WORKLOADS, Workload

DELAY = 0.05
IMAGES, SIDE, BATCH = 256, 300, 32
PEER_THREADS = (64, 128, 256)
# The connections of the bare client, and the size of its ranges. The best of these counts.
BARE_CLIENTS = ((256, 4 * 2**20), (32, 64 * 2**20), (128, 64 * 2**20))


def write_images(photos: tuple[Path, ...], folder: str) -> list[str]:
    """Writes the files of the urls workload, and returns their names."""
    names = [f"{n}.jpg" for n in range(IMAGES)]
    for n, name in enumerate(names):
        photo = PIL.Image.open(photos[n % len(photos)]).convert("RGB")
        small = photo.resize((SIDE, SIDE), PIL.Image.Resampling.LANCZOS)
        small.save(f"{folder}/{name}", quality=85)
    return names


def ours_on_urls(urls: list[str]) -> Any:
    return fr.tf.dataset(fr.Loader(fr.files(urls, fr.Image()), BATCH, shuffle=True, epochs=None))


def tfdata_on_urls(urls: list[str], threads: int) -> Any:
    """tf.data has no op for URLs, so each of its threads keeps a connection alive in Python."""
    import tensorflow as tf

    host, own = urls[0].split("/")[2], threading.local()

    def get(url: bytes) -> bytes:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(host)
        own.connection.request("GET", url.decode().partition(host)[2])
        return bytes(own.connection.getresponse().read())

    def load(url: Any) -> Any:
        return tf.io.decode_jpeg(tf.numpy_function(get, [url], tf.string), 3)

    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = threads
    images = tf.data.Dataset.from_tensor_slices(urls).repeat().map(load, threads)
    return images.shuffle(100).batch(BATCH).prefetch(tf.data.AUTOTUNE).with_options(options)


def streamed(paths: list[str], workload: Workload) -> Any:
    source = fr.tfrecords(paths, workload.features)
    loader = fr.Loader(source, workload.batch_size, shuffle=True, window=1000, epochs=None)
    return fr.tf.dataset(loader)


def bare_rate(base: str, paths: list[str], rows: int, seconds: float, *, copy: bool) -> float:
    """Returns the rows a second that the best bare client gets, of files that have `rows` rows."""
    rates = [bare_bytes_per_second(base, paths, *how, seconds, copy=copy) for how in BARE_CLIENTS]
    return max(rates) * rows / sum(map(os.path.getsize, paths))


def against_bare_clients(args: Any) -> Iterator[Row]:
    workload = WORKLOADS["raw256"]
    paths = workload.files()
    rows = len(fr.tfrecords(paths, workload.features))
    with slow_server(os.path.dirname(paths[0]), DELAY) as base:
        urls = [f"{base}/{os.path.basename(path)}" for path in paths]
        ours = partial(
            rate_of, partial(streamed, urls, workload), workload.batch_size, args.seconds
        )
        bare = [
            partial(bare_rate, base, paths, rows, args.seconds / 2, copy=c) for c in (True, False)
        ]
        yield compare("raw256, remote over a bare client", [ours, *bare], 0.7, args.rounds)


def _compare(
    label: str, sides: list[Callable[[], Any]], batch_size: int, target: float | None, args: Any
) -> Row:
    rates: list[Callable[[], float]] = [
        partial(rate_of, s, batch_size, args.seconds) for s in sides
    ]
    return compare(label, rates, target, args.rounds)


def _memory_at_tenths(base: str, count: int) -> list[float]:
    warnings.simplefilter("ignore", fr.DataWarning)
    urls = [f"{base}/{'dead' if n % 5 == 0 else 'tiny.jpg'}?{n}" for n in range(count)]
    loader = fr.Loader(fr.files(urls, fr.Image()), BATCH, shuffle=True, on_error="skip")
    sizes, rows = [], 0
    for step, batch in enumerate(loader, 1):
        rows += len(batch)
        if step % (len(loader) // 10) == 0:
            sizes.append(own_mb(os.getpid()))
    if rows != count * 4 // 5:
        raise ValueError(f"{rows} rows came from {count} URLs")
    return sizes


def results(args: Any, photos: tuple[Path, ...], folder: str) -> Iterator[Row]:
    if "urls" in args.parts:
        names = write_images(photos, folder)
        with slow_server(folder, DELAY) as base:
            urls = [f"{base}/{name}" for name in names]
            peers = [partial(tfdata_on_urls, urls, threads) for threads in PEER_THREADS]
            sides: list[Callable[[], Any]] = [partial(ours_on_urls, urls), *peers]
            yield _compare("urls, over the best peer", sides, BATCH, 2.5, args)
    if "records" in args.parts:
        train = replace(PHOTO_WORKLOADS["imagenet-train"], photos=photos)
        for workload, target in ((train, 0.5), (WORKLOADS["raw256"], None)):
            paths = workload.files()
            with slow_server(os.path.dirname(paths[0]), DELAY) as base:
                urls = [f"{base}/{os.path.basename(path)}" for path in paths]
                sides = [partial(streamed, where, workload) for where in (urls, paths)]
                label = f"{workload.name}, remote over local"
                yield _compare(label, sides, workload.batch_size, target, args)
    if "bare" in args.parts:
        yield from against_bare_clients(args)
    if "memory" in args.parts:
        PIL.Image.open(photos[0]).convert("RGB").resize((32, 32)).save(f"{folder}/tiny.jpg")
        with slow_server(folder, 0) as base:
            sizes = in_fresh_process(_memory_at_tenths, base, args.urls)[0]
        growth = max(sizes) - sizes[0]
        label = f"MB gained over {args.urls:,} URLs, a fifth dead"
        yield Row(label, f"{growth:.1f}, from {sizes[0]:.0f}", "under 16", growth < 16)


def main() -> int:
    parser = arguments(__doc__, ["urls", "records", "bare", "memory"])
    parser.add_argument("--urls", type=int, default=10**6, help="for memory (default: a million)")
    add_photos_flag(parser)
    args = parser.parse_args()
    photos, about_photos = find_photos(args.photos)
    print(f"Photos: {about_photos}")
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        return show(results(args, photos, folder))


if __name__ == "__main__":
    sys.exit(main())
