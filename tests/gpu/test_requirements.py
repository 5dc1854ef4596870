"""What is missing is named, and nothing falls back to the CPU."""

import pytest
from albums import album, jpeg
from processes import run_python

import fastread as fr

READ = "next(iter(fr.Loader(fr.tfrecords(sys.argv[1], {'image': fr.Image(device='gpu')}), 1)))"


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "album", [jpeg(0)])


def test_without_dali_the_extras_are_named(path):
    result = run_python("sys.modules['nvidia'] = None\n" + READ, path, check=False)
    assert "needs NVIDIA DALI" in result.stderr
    assert "[cuda12] or [cuda13]" in result.stderr


def test_a_missing_driver_and_a_missing_gpu_are_told_apart(path, no_gpu):
    expected = "the driver sees no GPU" if no_gpu else "needs the NVIDIA driver"
    assert expected in run_python(READ, path, check=False).stderr


def test_a_gpu_number_that_is_too_high_is_refused(path, gpu):
    with pytest.raises(RuntimeError, match="needs GPU 99, but the driver sees only"):
        fr.tfrecords(path, {"image": fr.Image(device="gpu:99")})[0]


@pytest.mark.parametrize(
    "options",
    [
        {"device": "cuda"},
        {"device": "gpu:"},
        {"device": 0},
        {"hw_decoder_load": 65},
        {"cpu_share": 50},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        fr.Image(**options)


def test_what_a_gpu_would_get_wrong_is_refused():
    with pytest.raises(ValueError, match="do not fit in float16; check mean and std"):
        fr.Image(device="gpu", dtype="float16", mean=127.5, std=1e-3)
    with pytest.raises(ValueError, match="uint16' needs device='cpu'"):
        fr.Image(device="gpu", dtype="uint16")
