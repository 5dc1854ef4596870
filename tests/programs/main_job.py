"""What an installed package must do: pack images, serve them from a URL, and read them shuffled."""

import functools
import http.server
import importlib
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

if "tensorflow-first" in sys.argv:
    importlib.import_module("tensorflow")

import numpy as np
import PIL.Image

import fastread as fr

assert "site-packages" in fr.__file__, fr.__file__
assert all((Path(fr.__file__).parent / name).exists() for name in ("py.typed", "_native.pyi"))
with tempfile.TemporaryDirectory() as folder:
    for n, ending in enumerate(["jpg", "png", "webp", "gif", "bmp"]):
        Path(folder, "images", str(n)).mkdir(parents=True)
        PIL.Image.new("L", (30, 20), 40 * n).save(f"{folder}/images/{n}/a.{ending}")
    command = [
        Path(sys.executable).with_name("fastread"),
        "pack",
        f"{folder}/images",
        f"{folder}/out",
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    handler.func.log_message = lambda *_: None
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    features = (fr.Image(8, key="image/encoded"), fr.Int64(key="image/class/label"))
    for paths in (f"{folder}/out@1", f"http://127.0.0.1:{server.server_port}/out-00000-of-00001"):
        loader = fr.Loader(fr.tfrecords(paths, features), 5, shuffle=True)
        forms = [loader]
        if len(sys.argv) > 1:
            mix = fr.tf.shuffle_batch(5, min_after_dequeue=0, enqueue_many=True)
            forms += [fr.tf.batches(loader), fr.tf.dataset(loader).apply(mix)]
        for ((images, labels),) in forms:
            assert sorted(np.array(labels)) == list(range(5))
            np.testing.assert_allclose(np.mean(images, (1, 2, 3)), 40 * np.array(labels), atol=2)
print("ok", np.__version__, getattr(sys.modules.get("tensorflow"), "__version__", ""))
