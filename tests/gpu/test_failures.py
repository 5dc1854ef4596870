"""What a loader does when DALI fails, and the graph that it asks a GPU for."""

import copy
import itertools
from dataclasses import replace

import pytest
from albums import album, assert_same_batches, jpeg, loaders, undecodable

import fastread as fr
from fastread._gpu import decoder

pytestmark = pytest.mark.usefixtures("dali_on_cpu")
IMAGE = fr.Image(32, crop="random", flip=True)


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "album", map(jpeg, range(40)))


@pytest.fixture
def built(monkeypatch):
    """The setup of each pipeline that has been built."""
    setups, build = [], decoder._started_pipeline
    monkeypatch.setattr(decoder, "_started_pipeline", lambda *a: setups.append(a[0]) or build(*a))
    return setups


def spoil_jpegs(monkeypatch, when):
    """Has DALI itself fail, by giving it zeros for the JPEGs of some batches."""
    start = decoder.Decoder.start

    def spoiling(self, batch):
        (work,) = batch
        if work.has_jpegs and when(self.setup):
            spoilt = copy.copy(work)
            spoilt.bytes_of_rows = [[row[0] * 0] for row in work.bytes_of_rows]
            batch = [spoilt]
        start(self, batch)

    monkeypatch.setattr(decoder.Decoder, "start", spoiling)


def test_a_loop_has_two_pipelines_and_the_next_loop_has_the_same(path, built):
    ours, theirs = loaders(path, IMAGE, 2)
    for _ in range(2):
        assert_same_batches(ours, theirs)
    assert len(built) == 2


def test_after_regions_fail_whole_images_are_decoded(path, built, monkeypatch):
    spoil_jpegs(monkeypatch, lambda setup: setup.regions)
    ours, theirs = loaders(path, IMAGE, 2, smooth_chroma=False)
    with pytest.warns(RuntimeWarning, match="no bad image was decoded on the CPU"):
        assert_same_batches(ours, theirs)
    assert [setup.regions for setup in built] == [True, True, False, False]
    assert ours.stats()["cpu_decoded"] == 4  # A batch of each of the first two pipelines.


def test_a_decoder_that_keeps_failing_is_given_no_more_jpegs(path, built, monkeypatch):
    spoil_jpegs(monkeypatch, lambda _: True)
    ours, theirs = loaders(path, IMAGE, 2, smooth_chroma=False)
    with pytest.warns(RuntimeWarning) as caught:
        assert_same_batches(ours, theirs, levels=0)
    assert "cpu_share=1" in str(caught[-1].message)
    assert ours.stats()["cpu_decoded"] == 40
    assert len(built) < 10
    built.clear()
    with pytest.warns(RuntimeWarning, match="keeps failing"):
        list(ours)
    assert not built


def test_failures_that_are_far_apart_do_not_add_up(path, monkeypatch):
    starts = itertools.count()
    spoil_jpegs(monkeypatch, lambda _: next(starts) % 9 == 8)
    ours, theirs = loaders(path, IMAGE, 1, epochs=2)
    with pytest.warns(RuntimeWarning) as caught:
        assert_same_batches(ours, theirs)
    assert 3 < len(caught) == ours.stats()["cpu_decoded"] < 16


@pytest.mark.parametrize("gpu_memory", [None, 2**20])
@pytest.mark.parametrize("refused", [2, 3, 6])
def test_a_batch_that_dali_will_not_take_leaves_the_others_in_step(
    path, monkeypatch, refused, gpu_memory
):
    starts, start = itertools.count(), decoder.Decoder.start

    def refusing(self, batch):
        if next(starts) == refused:
            raise decoder.DaliError("no")
        start(self, batch)

    monkeypatch.setattr(decoder.Decoder, "start", refusing)
    ours, theirs = loaders(path, IMAGE, 5, gpu_memory=gpu_memory)
    with pytest.warns(RuntimeWarning, match="because no"):
        assert_same_batches(ours, theirs)
    assert ours.stats()["cpu_decoded"] == 5


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_a_bad_image_costs_one_pipeline_and_does_not_turn_regions_off(tmp_path, built):
    path = album(tmp_path / "a", [undecodable(n) if n % 3 == 0 else jpeg(n) for n in range(60)])
    assert_same_batches(*loaders(path, IMAGE, 3, smooth_chroma=False, on_error="skip"))
    assert len(built) <= 2 + 20
    assert all(setup.regions for setup in built)


def test_running_out_of_gpu_memory_names_the_cures(path, monkeypatch):
    from nvidia.dali import Pipeline

    loader = loaders(path, IMAGE, 8)[0]
    list(loader)

    def outputs(_):
        raise RuntimeError("Critical error in pipeline:\nCan't allocate 99 bytes on device 0.")

    monkeypatch.setattr(Pipeline, "outputs", outputs)
    with pytest.raises(MemoryError, match=r"lower Loader's gpu_memory=.*PREALLOCATE=false"):
        list(loader)


def operators_for_a_gpu(image, mixes=False):
    """Returns the device and the name of each. The graph needs a GPU only to be built."""
    from nvidia.dali import Pipeline

    from fastread._gpu.decoder import can_use_regions
    from fastread._gpu.graph import Graph

    with Pipeline(4, 1, 0) as pipeline:
        pixels = Graph(image, True, can_use_regions(image), mixes).define()
        pipeline.set_outputs(pixels)
    assert pixels.device == "gpu"
    pipeline._build_graph()
    return {(op._op.device, op._op.schema.Name()) for op in pipeline._ops}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "decoders__ImageSlice"),
        ({"crop": None}, "decoders__Image"),
        ({"crop": "pad"}, "decoders__Image"),
        ({"copies": 2}, "decoders__Image"),
        ({"smooth_chroma": True}, "decoders__Image"),
        ({"cpu_share": 1}, None),
    ],
)
def test_regions_are_asked_for_only_where_they_help_and_stay_on_the_gpu(options, name):
    operators = operators_for_a_gpu(replace(IMAGE, **options))
    assert [own for device, own in operators if device == "mixed"] == [name] * bool(name)


def test_every_operator_of_a_recipe_exists_for_the_gpu():
    from nvidia.dali import backend

    steps = [fr.aug.RandAugment(style="timm"), fr.aug.Hue((0, 0.1)), fr.aug.Blur((1, 2))]
    steps += [fr.aug.Gray(), fr.aug.Erase()]
    image = replace(IMAGE, crop="pad", copies=2, augment=steps, dtype="bfloat16")
    operators = operators_for_a_gpu(image, mixes=True)
    assert {name for device, name in operators if device == "gpu"} <= {*backend.RegisteredGPUOps()}
    # What stays on the CPU works only on the pictures' few numbers.
    assert {name for device, name in operators if device == "cpu"} == {
        *("ExternalSource", "_conditional__Split", "_TensorSubscript", "_ArithmeticGenericOp"),
        *("Cast", "Stack", "Reshape"),
    }
