"""Batches that the CPU has made, on their way to a device."""

import contextlib
import pickle
import threading
from types import SimpleNamespace

import pytest
from albums import album, features, jpeg
from processes import eventually

import fastread as fr

torch = pytest.importorskip("torch")


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(album(tmp_path / "a", map(jpeg, range(20))), features(fr.Image(16)))


def tensors_in(batch):
    return [batch["image"], batch["n"], batch["list"].values, batch["list"].row_splits]


def assert_same(batch, expected):
    assert batch["name"].tolist() == expected["name"].tolist()
    for ours, theirs in zip(tensors_in(batch), tensors_in(expected), strict=True):
        assert ours.tolist() == theirs.tolist()


@pytest.fixture
def cuda(monkeypatch):
    """Stands in for PyTorch's CUDA calls, on the CPU, and notes their order."""
    log, state = [], threading.local()

    @contextlib.contextmanager
    def current(name, value):
        setattr(state, name, value)
        yield
        delattr(state, name)

    def copied(what):
        def copy(tensor, *_, **__):
            tensor = tensor.clone()
            log.append((what, tensor, state.gpu, state.stream, threading.current_thread().name))
            return tensor

        return copy

    def record_event():
        log.append(event := ("event", object()))
        return event

    fakes = {
        "is_available": lambda: True,
        "device_count": lambda: 4,
        "Stream": lambda gpu: SimpleNamespace(gpu=gpu, record_event=record_event),
        "device": lambda gpu: current("gpu", gpu),
        "stream": lambda stream: current("stream", stream),
        "current_stream": lambda _: SimpleNamespace(wait_event=lambda e: log.append(("wait", e))),
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(torch.Tensor, "pin_memory", copied("pin"))
    monkeypatch.setattr(torch.Tensor, "to", copied("copy"))
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda t, _: log.append(("record", t)))
    monkeypatch.setenv("LOCAL_RANK", "2")
    return log


def place_of(log, what, value):
    return next(n for n, entry in enumerate(log) if entry[0] == what and entry[1] is value)


@pytest.mark.parametrize("mapped", [False, True])
def test_the_step_waits_for_copies_on_a_stream_of_the_ranks_gpu(source, cuda, mapped):
    source = source.map(lambda row, _: row) if mapped else source
    batches = fr.torch.dataset(fr.Loader(source, 4), device="cuda")
    for batch, expected in zip(batches, fr.Loader(source, 4), strict=True):
        assert_same(batch, expected)
        event = [entry[1] for entry in cuda if entry[0] == "wait"][-1]
        for tensor in tensors_in(batch):
            copy = place_of(cuda, "copy", tensor)
            assert copy < place_of(cuda, *event) < place_of(cuda, "record", tensor)
            assert cuda[copy][2] == cuda[copy][3].gpu == 2
    assert sum(entry[0] == "pin" for entry in cuda) == 5 * 4


@pytest.mark.parametrize("options", [{"device": "cuda:1"}, {"pin_memory": True}])
def test_later_batches_are_sent_meanwhile_and_a_state_leaves_them_out(source, cuda, options):
    dataset = fr.torch.dataset(fr.Loader(source, 4, shuffle=True), **options)
    batches = iter(dataset)
    next(batches)
    assert eventually(lambda: sum(entry[0] == "pin" for entry in cuda) >= 3 * 4)
    assert all(entry[4].startswith("fastread-upload") for entry in cuda if entry[0] == "pin")
    assert {entry[2] for entry in cuda if entry[0] == "copy"} == (
        {1} if "device" in options else set()
    )
    later = pickle.loads(pickle.dumps(dataset))
    assert (later.device, later.pin_memory) == (dataset.device, dataset.pin_memory)
    later.load_state_dict(dataset.state_dict())
    rest = list(zip(later, batches, strict=True))
    assert len(rest) == 4
    for pair in rest:
        assert_same(*pair)
    assert eventually(lambda: "fastread-upload" not in str(threading.enumerate()))


def test_any_of_pytorchs_devices_will_do_and_a_missing_gpu_is_named(source, monkeypatch):
    for batch in fr.torch.dataset(fr.Loader(source, 8), device="meta"):
        assert {tensor.device.type for tensor in tensors_in(batch)} == {"meta"}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="device='cuda' needs a GPU, and PyTorch sees none"):
        fr.torch.dataset(fr.Loader(source, 8), device="cuda")


def test_a_slow_step_still_reads_the_batch_that_it_was_given(source, gpu):
    ours, theirs = (fr.Loader(source, 4, shuffle=True, epochs=20) for _ in range(2))
    copies = []
    for batch in fr.torch.dataset(ours, device="cuda"):
        assert all(tensor.is_cuda for tensor in tensors_in(batch))
        torch.cuda._sleep(20_000_000)
        copies.append(batch["image"].clone())
    for copy, expected in zip(copies, theirs, strict=True):
        assert (copy.cpu().numpy() == expected["image"]).all()
