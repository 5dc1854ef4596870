"""The package as a whole: what it imports, its kernels, and the programs that come with it."""

import json
import runpy
import sys

import numpy as np
import pytest
from processes import run_python
from support import example, write

import bench.measure
import fastread as fr
from bench.check import fingerprint


def test_importing_and_reading_load_no_framework(tmp_path):
    code = """
        list(fr.Loader(fr.tfrecords(sys.argv[1], fr.Record()), 1))
        print({"tensorflow", "torch", "jax", "google.protobuf"} & set(sys.modules))
    """
    assert run_python(code, write(tmp_path / "data", [b"x"])).stdout == "set()\n"


def test_without_tensorflow_fr_tf_says_what_to_install():
    result = run_python("sys.modules['tensorflow'] = None; fr.tf", check=False)
    assert "pip install tensorflow" in result.stderr


@pytest.mark.parametrize("kernels", ["portable", "avx2", "avx512", "neon"])
def test_each_set_of_kernels_can_be_forced_and_gives_the_right_values(tmp_path, kernels):
    rng = np.random.default_rng(0)
    tokens = rng.integers(2**62, size=(40, 999)) >> rng.choice(
        [2, 40, 50, 58], (40, 999), p=[0.01, 0.33, 0.33, 0.33]
    )
    pixels = rng.integers(256, size=(40, 10_001, 3), dtype=np.uint8)
    path = write(
        tmp_path / "data",
        [example(t=t, p=p.tobytes()) for t, p in zip(tokens, pixels, strict=True)],
    )
    code = """
        assert fr.build_info()["kernels"] == os.environ["FASTREAD_KERNELS"]
        scaled = {"key": "p", "mean": (1, 2, 3), "std": 7}
        raw = [fr.Raw("uint8", (10_001, 3), dtype=d, **scaled) for d in ("f4", "f2")]
        tokens, *pixels = fr.tfrecords(sys.argv[1], (fr.Int64((None,), key="t"), *raw))[:]
        np.savez(sys.argv[2], tokens.values, *pixels)
    """
    supported = kernels in fr.build_info()["supported_kernels"]
    result = run_python(code, path, tmp_path / "out", check=supported, FASTREAD_KERNELS=kernels)
    if not supported:
        assert "which this CPU cannot run; unset it, or choose from portable" in result.stderr
        pytest.skip(f"this CPU lacks {kernels}")
    floats = (pixels - np.float32([1, 2, 3])) / np.float32(7)
    for ours, expected in zip(
        np.load(tmp_path / "out.npz").values(),
        (tokens.ravel(), floats, floats.astype("f2")),
        strict=True,
    ):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_the_benchmark_reports_a_ratio_of_the_rates_that_it_measured(tmp_path, monkeypatch, capsys):
    def start(function, *args):
        """Only the side that needs no TensorFlow gets a process, since importing that is slow."""
        return in_fresh_process(function, *args) if "numpy" in args else (function(*args), 0)

    in_fresh_process = bench.measure.in_fresh_process
    monkeypatch.setattr(bench.measure, "in_fresh_process", start)
    monkeypatch.setattr(bench.measure, "LEAST_WARM_UP_SECONDS", 0)
    monkeypatch.setenv("FASTREAD_BENCH_DATA", str(tmp_path))
    flags = ["--shrink", "64", "--rounds", "1", "--seconds", "0.2", "--json", tmp_path / "out.json"]
    monkeypatch.setattr(sys, "argv", ["bench", "tabular-gzip", *map(str, flags)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_module("bench", run_name="__main__")
    assert "| tabular-gzip | tf.data-split" in capsys.readouterr().out
    result = json.loads((tmp_path / "out.json").read_text())["workloads"]["tabular-gzip"]
    rates = {side: figures["rows_per_second"] for side, figures in result["sides"].items()}
    assert result["ratio"]["median"] == rates["fastread"] / max(
        rates["tf.data-parallel"], rates["tf.data-split"]
    )
    assert stop.value.code == (0 if result["met"] else 1)


def test_the_benchmarks_check_ignores_order_but_notices_any_change():
    def hashes(x, y):
        return fingerprint([{"x": np.array(x), "y": np.float32(y)}])[1].tolist()

    sound = hashes([1, 2, 3], [4, 5, 6])
    assert hashes([3, 1, 2], [6, 4, 5]) == sound
    for x, y in [([1, 2, 3], [5, 4, 6]), ([1, 2, 2], [4, 5, 5]), ([1, 2, 3 + 2**40], [4, 5, 6])]:
        assert hashes(x, y) != sound
