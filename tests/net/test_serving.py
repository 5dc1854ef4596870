"""fr.tf.read_url and fr.tf.decode_image."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture, upright
from processes import run_python
from servers import Handler, status
from support import FIXTURES, ROOT

import fastread as fr

Invalid = tf.errors.InvalidArgumentError


def test_urls_of_any_shape_are_read_anew_at_each_call(server):
    urls = [[server.add(f"{row}{n}", b"%d%d" % (row, n)) for n in range(3)] for row in range(2)]
    read = tf.function(lambda: fr.tf.read_url(urls, allow_private=True), autograph=False)
    assert read.get_concrete_function().structured_outputs.shape == (2, 3)
    assert read().numpy().tolist() == [[b"00", b"01", b"02"], [b"10", b"11", b"12"]]
    server.files["/00"] = b"new"
    assert read()[0, 0] == b"new"
    assert fr.tf.read_url(urls[1][2], allow_private=True).numpy() == b"12"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_however_it_is_spelled(server, host):
    with pytest.raises(Invalid, match="allow_private=True"):
        fr.tf.read_url(server.add("a", b"private").replace("127.0.0.1", host))
    assert not server.seen


def test_a_proxy_is_not_used_to_reach_a_private_address(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(Invalid, match="allow_private=True"):
        fr.tf.read_url(server.add("a", b"private"), timeout=9)
    assert not other.seen


def test_a_url_that_fails_is_named_without_its_secrets(server, tmp_path):
    (tmp_path / "private").write_text("private")
    good = server.add("good", b"content")
    failures = {
        server.add("gone") + "?SECRET": r"/gone\?\.\.\. \(row 1\): .* 404",
        f"file://{tmp_path}/private": "only http and https",
        f"{tmp_path}/private": "not a well-formed URL",
        server.add("moved", b"", status(302, Location=f"file://{tmp_path}/private")): "only http",
        server.add("slow", b"", Handler.stall): "took over 0.5 seconds",
        server.add("long", b"", Handler.endless): "over the limit of 1000 bytes",
        good + "\0": "answered 404",
        "": "blank",
    }
    for url, message in failures.items():
        with pytest.raises(Invalid, match=message):
            fr.tf.read_url([good, url], allow_private=True, timeout=0.5, max_bytes=1000)
    with pytest.raises(Invalid, match="together over the limit"):
        fr.tf.read_url([good] * 17, allow_private=True, max_bytes=7)


def test_decoding_gives_what_a_loader_does(tmp_path):
    contents = [encoded(picture(40 + n, seed=n), ("JPEG", "PNG", "GIF")[n % 3]) for n in range(6)]
    for n, content in enumerate(contents):
        (tmp_path / str(n)).write_bytes(content)
    image = fr.Image((12, 10), crop="random", flip=True, dtype="float16", std=255, layout="CHW")
    images = fr.tf.decode_image(tf.reshape(contents, (2, 3)), image, seed=0)
    expected = fr.files(tmp_path, image)[:].reshape(2, 3, 3, 12, 10)
    np.testing.assert_array_equal(images.numpy(), expected, strict=True)
    assert (
        (fr.tf.decode_image(contents, image) != fr.tf.decode_image(contents, image)).numpy().any()
    )
    assert (fr.tf.decode_image(contents[0], fr.Image()) == upright(contents[0])).numpy().all()
    assert fr.tf.decode_image(tf.constant([], tf.string), image).shape == (0, 3, 12, 10)
    with pytest.raises(Invalid, match=r"contents \(row 1\): the file is HTML"):
        fr.tf.decode_image([contents[0], b"<html>"], image)


class MeanColour(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def __call__(self, urls):
        contents = fr.tf.read_url(urls, allow_private=True)
        return tf.reduce_mean(fr.tf.decode_image(contents, fr.Image(dtype="float32")), (1, 2))


@pytest.fixture
def pictures(nginx):
    """URLs, and the mean colour of each."""
    for n in range(3):
        picture(seed=n).save(nginx.www / f"{n}.png")
    means = [np.mean(picture(seed=n), (0, 1)) for n in range(3)]
    return [f"{nginx.https}/gzip/{n}.png" for n in range(3)], means


def test_a_saved_model_runs_in_a_program_with_no_python(pictures, tmp_path):
    tf.saved_model.save(MeanColour(), tmp_path / "model")
    folder, program = tf.sysconfig.get_lib(), tmp_path / "serve"
    libraries = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-isystem", tf.sysconfig.get_include()]
    linking = [f"-L{folder}", f"-Wl,-rpath,{folder}", *libraries]
    linking += ["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))  # It is six times as fast.
    subprocess.run(["c++", *flags, ROOT / "examples/serve.cc", "-o", program, *linking], check=True)
    urls, means = pictures
    command = [program, fr.tf.library_path(), tmp_path / "model", *urls]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "LD_DEBUG": "files"}
    )
    assert done.returncode == 0, done.stderr[-2000:]
    np.testing.assert_allclose(np.loadtxt(done.stdout.splitlines()), means, rtol=1e-4)
    assert "libfastread_tf.so" in done.stderr
    assert "libpython" not in done.stderr


def test_a_saved_model_of_version_1_still_runs(pictures):
    fr.tf.library_path()
    model = tf.saved_model.load(FIXTURES / "v1-url-model")
    np.testing.assert_allclose(model(pictures[0]), pictures[1], rtol=1e-4)


def test_tls_works_and_exit_is_clean_when_tensorflow_was_imported_first(pictures):
    code = """
        import sys, tensorflow, fastread as fr
        print(fr.files(sys.argv[1:], fr.Image())[:].shape)
        loader = fr.Loader(fr.files(sys.argv[1:], fr.Image()), 1, epochs=None)
        next(live := iter(fr.tf.dataset(loader).prefetch(4)))
    """
    assert run_python(code, *pictures[0], imports=False).stdout == "(3, 45, 67, 3)\n"
