"""Handing the arrays to frameworks."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from albums import album, assert_close, jpeg, loaders

import fastread as fr
from fastread._gpu.loans import reclaim

IMAGE = fr.Image(64, crop="random", dtype="float32")


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "album", map(jpeg, range(32)))


def test_numpy_takes_the_array_through_dlpack_with_no_copy(path, dali_on_cpu):
    images = next(iter(loaders(path, IMAGE, 8)[0]))["image"]
    assert np.shares_memory(np.from_dlpack(images), np.from_dlpack(images))
    assert (np.from_dlpack(images)[-1] == images[-1].numpy()).all()
    assert repr(images) == "<fastread.GpuArray float32[8, 64, 64, 3] on cpu>"


def test_dlpack_honours_the_device_and_the_copy_that_are_asked_for(path, back_end):
    images = next(iter(loaders(path, IMAGE, 8)[0]))["image"]
    own = images.__dlpack_device__()
    assert '"dltensor"' in repr(images.__dlpack__(dl_device=own, max_version=(1, 0), copy=False))
    assert '"dltensor"' in repr(images.__dlpack__(copy=True))
    asking = SimpleNamespace(__dlpack__=lambda **_: images.__dlpack__(dl_device=(1, 0), copy=True))
    on_host = np.from_dlpack(asking)
    assert (on_host == images.numpy()).all()
    assert on_host.ctypes.data != images._address
    with pytest.raises(BufferError, match="only to the host"):
        images.__dlpack__(dl_device=(2, 5))


def test_pixels_that_are_copied_for_the_host_outlast_the_array(monkeypatch):
    pixels = np.arange(12, dtype=np.uint8).reshape(1, 2, 2, 3)
    monkeypatch.setattr(fr.GpuArray, "numpy", lambda _: pixels.copy())
    images = fr.GpuArray(None, 0, pixels.shape, "uint8", 3)
    with pytest.raises(BufferError, match="on gpu:3"):
        images.__dlpack__(dl_device=(1, 0), copy=False)
    capsule = images.__dlpack__(dl_device=(1, 0))
    reclaim()
    assert (np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule)) == pixels).all()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16"])
def test_torch_takes_each_dtype(path, back_end, dtype):
    torch = pytest.importorskip("torch")
    images = next(iter(loaders(path, fr.Image(16, dtype=dtype, copies=2), 8)[0]))["image"]
    tensor = torch.from_dlpack(images)
    assert (tensor.dtype, tensor.is_contiguous()) == (getattr(torch, dtype), True)
    assert (tensor.float().cpu().numpy() == images.numpy().astype(np.float32)).all()


def test_freeing_batches_does_not_spoil_a_graph_capture(path, gpu):
    torch = pytest.importorskip("torch")
    batches = iter(fr.torch.dataset(loaders(path, IMAGE, 8, epochs=None)[0]))
    total = torch.zeros((), device="cuda")
    for _ in range(5):
        held, graph = [next(batches) for _ in range(3)], torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # As torch.compile does.
            held.clear()
            time.sleep(0.1)
            total += 1
        graph.replay()
    assert total.item() == 5


def test_torch_takes_the_array_with_no_copy(path, gpu):
    torch = pytest.importorskip("torch")
    ours, theirs = (next(iter(loader))["image"] for loader in loaders(path, IMAGE, 8))
    tensor = torch.from_dlpack(ours)
    assert tensor.is_cuda
    assert tensor.data_ptr() == torch.from_dlpack(ours).data_ptr()
    assert_close(tensor.cpu().numpy(), theirs)


def test_torch_datasets_give_images_on_their_device_and_pin_the_rest(path, back_end):
    pytest.importorskip("torch")
    ours, theirs = loaders(path, IMAGE, 12)
    for batch, expected in zip(fr.torch.dataset(ours, pin_memory=True), theirs, strict=True):
        assert batch["image"].is_cuda == (back_end != "cpu")
        assert batch["n"].is_pinned() or back_end == "cpu"
        assert batch["n"].tolist() == expected["n"].tolist()
        assert_close(batch["image"].cpu().numpy(), expected["image"])


def test_jax_takes_the_array(path, gpu, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    ours, theirs = (next(iter(loader))["image"] for loader in loaders(path, IMAGE, 8))
    array = jax.numpy.from_dlpack(ours)
    assert array.device.platform == "gpu"
    assert_close(array, theirs)


def test_a_slow_stream_still_reads_the_batch_that_it_was_given(path, gpu):
    torch = pytest.importorskip("torch")
    ours, theirs = loaders(path, IMAGE, 8, shuffle=True, epochs=25)
    copies = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in ours:
            # The batch is dropped, and many more are decoded, before the copy has begun.
            torch.cuda._sleep(20_000_000)
            copies.append(torch.from_dlpack(batch["image"]).clone())
    torch.cuda.synchronize()
    for copy, expected in zip(copies, theirs, strict=True):
        assert_close(copy.cpu().numpy(), expected["image"])


def test_tf_batches_are_tensors_on_the_arrays_device(path, back_end):
    tf = pytest.importorskip("tensorflow")
    if back_end != "cpu" and not tf.config.list_physical_devices("GPU"):
        pytest.skip("this TensorFlow sees no GPU")
    ours, theirs = loaders(path, IMAGE, 12, shuffle=True)
    batches = fr.tf.batches(ours)
    assert len(batches) == 3
    for _ in range(2):
        for batch, expected in zip(batches, theirs, strict=True):
            assert back_end.upper() in batch["image"].device
            assert_close(batch["image"], expected["image"])
            assert batch["name"].numpy().tolist() == expected["name"].tolist()
            assert batch["list"].to_list() == expected["list"].to_list()


def test_a_tf_dataset_has_shapes_a_length_and_fresh_epochs(path, back_end):
    pytest.importorskip("tensorflow")
    ours, theirs = loaders(path, IMAGE, 8, shuffle=True, drop_remainder=True)
    dataset = fr.tf.dataset(ours)
    assert (len(dataset), dataset.element_spec["image"].shape) == (4, (8, 64, 64, 3))
    for _ in range(2):
        for batch, expected in zip(dataset, theirs, strict=True):
            assert_close(batch["image"], expected["image"])
            assert batch["list"].to_list() == expected["list"].to_list()
    assert ours.epoch == 0
