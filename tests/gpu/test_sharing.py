"""Sharing a batch between the CPU and the GPU, and the budget for the GPU's memory."""

import json
from dataclasses import replace

import numpy as np
import pytest
from albums import album, assert_close, assert_same_batches, jpeg, loaders

import fastread as fr
from fastread._cli.main import main

pytestmark = pytest.mark.usefixtures("back_end")
IMAGE = fr.Image(32, crop="random", flip=True)


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "album", map(jpeg, range(50)))


def pixels(loader):
    return np.concatenate([batch["image"] for batch in loader])


def test_each_rows_draw_picks_its_decoder(path):
    options = {"shuffle": True, "epochs": 4}
    on_cpu = pixels(loaders(path, IMAGE, 50, **options)[1])
    on_gpu = pixels(loaders(path, IMAGE, 50, **options)[0])
    assert (on_cpu != on_gpu).any(axis=(1, 2, 3)).all()
    earlier = np.zeros(200, bool)
    for share in (0.25, 0.75, 1):
        image = replace(IMAGE, cpu_share=share)
        loader = loaders(path, image, 16, threads=3, **options)[0]
        found = pixels(loader)
        by_cpu = (found == on_cpu).all(axis=(1, 2, 3))
        assert (found[~by_cpu] == on_gpu[~by_cpu]).all()
        assert loader.stats()["cpu_decoded"] == by_cpu.sum() == pytest.approx(200 * share, abs=20)
        assert by_cpu[earlier].all()
        earlier = by_cpu
        assert (pixels(loaders(path, image, 7, threads=1, **options)[0]) == found).all()


def test_a_state_fits_any_share_and_either_device(path):
    options = {"shuffle": True, "epochs": 2}
    ours, theirs = loaders(path, replace(IMAGE, cpu_share=0.3), 8, **options)
    delivered = [(batch["image"].numpy(), ours.state_dict()) for batch in ours]
    assert (ours.batch(9)["image"].numpy() == delivered[9][0]).all()
    later = loaders(path, replace(IMAGE, cpu_share=0.9), 8, **options)[0]
    for loader in (later, theirs):
        loader.load_state_dict(delivered[2][1])
        assert_close(pixels(loader), np.concatenate([images for images, _ in delivered[3:]]))


def test_fewer_batches_are_decoded_at_once_to_keep_within_the_budget(path):
    image = fr.Image(128, dtype="float32")
    ours, theirs = loaders(path, image, 10, epochs=2)
    assert_same_batches(ours, theirs)
    one_batch = 10 * 128 * 128 * 3 * 4
    usual = ours.stats()["gpu_bytes"]
    assert 4 * one_batch < usual < 16 * one_batch
    ours, theirs = loaders(path, image, 10, epochs=2, gpu_memory=usual * 2 // 3)
    assert_same_batches(ours, theirs)
    assert usual // 3 < ours.stats()["gpu_bytes"] <= usual * 2 // 3


def test_a_batch_over_the_budget_is_refused_in_its_turn(tmp_path):
    path = album(tmp_path / "a", [jpeg(0), jpeg(1), jpeg(2, (900, 700)), jpeg(3)])
    batches = iter(loaders(path, IMAGE, 1, gpu_memory=2**20)[0])
    assert [next(batches)["n"][0] for _ in range(2)] == [0, 1]
    with pytest.raises(
        MemoryError, match=r"about 1,8\d\d,\d+ bytes .* gpu_memory=1,048,576; raise"
    ):
        next(batches)
    with pytest.raises(ValueError, match="gpu_memory is in bytes"):
        loaders(path, IMAGE, 1, gpu_memory=4)


def test_the_default_budget_never_refuses_a_batch(path, monkeypatch):
    monkeypatch.setattr("fastread._gpu.queue._USUAL_BUDGET", 1)
    assert_same_batches(*loaders(path, IMAGE, 8))


def test_bench_finds_the_fastest_share(path, capsys):
    arguments = ["bench", str(path), "--device", "gpu", "--size", "16", "--seconds", "0.02"]
    assert main([*arguments, "--batch-size", "8", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    rates = report["rows_per_second"]
    assert len(rates) == 6
    assert rates[f"fastread, cpu_share={report['best_cpu_share']:g}"] == max(rates.values())
