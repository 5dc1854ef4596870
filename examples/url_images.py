"""Reads a list of image URLs in shuffled batches, and exports a model that takes URLs."""

import argparse
import contextlib
import functools
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import samples
import tensorflow as tf

import fastread as fr

IMAGE = fr.Image(300, dtype="float32", std=255)


def batches_of(urls: list[str]) -> fr.Loader:
    """One pass, 64 downloads at a time. Dead links are reported and left out."""
    source = fr.files(urls, IMAGE, http=fr.Http(connections=64))
    return fr.Loader(source, 32, shuffle=True, on_error="skip")


def export(model: Any, folder: Path, *, allow_private: bool) -> None:
    """The SavedModel decodes exactly as training did. examples/serve.cc runs it without Python."""

    def predict(urls: Any) -> Any:
        return model(fr.tf.decode_image(fr.tf.read_url(urls, allow_private=allow_private), IMAGE))

    served = tf.Module()
    served.weights = [weight.value for weight in model.weights]
    served.predict = tf.function(predict, [tf.TensorSpec([None], tf.string)], autograph=False)
    tf.saved_model.save(served, folder, signatures=served.predict)


@contextlib.contextmanager
def sample_urls(count: int) -> Iterator[list[str]]:
    """Serves images on this machine."""
    content = functools.cache(lambda number: samples.jpeg(number, 300))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = content(int(self.path[1:]) % 30)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield [f"http://127.0.0.1:{server.server_port}/{number}" for number in range(count)]
        finally:
            server.shutdown()


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=Path, help="a file with a URL on each line")
    parser.add_argument("--export", type=Path, default="url-model", help="where the model goes")
    parser.add_argument(
        "--allow-private", action="store_true", help="let the model read from private addresses"
    )
    args = parser.parse_args(argv)

    with contextlib.ExitStack() as stack:
        if args.urls:
            urls = [line for line in args.urls.read_text("utf-8-sig").splitlines() if line.strip()]
        else:
            urls = stack.enter_context(sample_urls(1000))
        start = time.perf_counter()
        sizes = [len(images) for images in fr.tf.dataset(batches_of(urls))]
        print(
            f"{sum(sizes)} images in {len(sizes)} batches took {time.perf_counter() - start:.2f} s"
        )

    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [layers.Input((300, 300, 3)), layers.GlobalAveragePooling2D(), layers.Dense(3, "softmax")]
    )
    export(model, args.export, allow_private=args.allow_private)
    print(f"An untrained model that takes URLs is in {args.export}")


if __name__ == "__main__":
    main()
