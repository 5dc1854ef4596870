"""The programs in examples/, on their own samples and on given data."""

import gc
import json
import re
from pathlib import Path
from unittest.mock import Mock

import data_provider
import disk_images
import full_recipe
import image_pairs
import metric_learning
import multi_crop
import numpy as np
import pytest
import samples
import segmentation
import tensorflow as tf
import torch
import train_keras
import train_torch
import triplets
import url_images
from PIL import Image
from processes import engine_threads, eventually, no_engine_threads
from support import ROOT


def test_url_images_reads_all_its_samples(tmp_path, capsys):
    url_images.main(["--export", str(tmp_path / "model")])
    assert re.match(r"1000 images in 32 batches took [\d.]+ s", capsys.readouterr().out)


def test_url_images_reads_a_list_and_exports_a_model_that_takes_urls(tmp_path, capsys):
    with url_images.sample_urls(5) as urls:
        (tmp_path / "urls").write_text("\ufeff" + "\r\n\r\n".join(urls))
        flags = ["--urls", tmp_path / "urls", "--export", tmp_path / "model", "--allow-private"]
        url_images.main(list(map(str, flags)))
        assert capsys.readouterr().out.startswith("5 images in 1 batches")
        model = tf.saved_model.load(tmp_path / "model")
        predictions = model.predict(urls)
    means = np.array([samples.pixels(n, 300).mean((0, 1)) / 255 for n in range(5)])
    kernel, bias = model.weights
    np.testing.assert_allclose(
        predictions, tf.nn.softmax(means @ kernel.numpy() + bias.numpy()), atol=0.01
    )


@pytest.mark.parametrize(("smaller", "sizes"), [(False, [4] * 6), (True, [4, 4, 2] * 2)])
def test_disk_images_go_on_for_ever_and_stop_when_dropped(tmp_path, smaller, sizes):
    paths = [tmp_path / f"{n}.png" for n in range(10)]
    for n, path in enumerate(paths):
        Image.new("L", (9, 7), n).save(path)
    assert eventually(no_engine_threads)
    options = {"preprocess": np.negative, "shuffle": False, "smaller_last_batch": smaller}
    images = disk_images.DiskImages(paths, (3, 5, 1), 4, **options)
    batches = [images.batch() for _ in sizes]
    assert (len(images), [len(batch) for batch in batches]) == (10, sizes)
    expected = np.tile(np.arange(10 if smaller else 8), 3)[: sum(sizes)]
    assert (np.concatenate(batches) == -expected[:, None, None, None] * np.ones((3, 5, 1))).all()
    shuffled = disk_images.DiskImages(paths, (1, 1, 1), 10).batch().ravel().tolist()
    assert sorted(shuffled) == list(range(10)) != shuffled
    gc.disable()
    del images
    stopped = eventually(lambda: not engine_threads())
    gc.enable()
    assert stopped


@pytest.mark.parametrize("make", [image_pairs.with_loader_shuffle, image_pairs.with_shuffle_batch])
def test_image_pairs_come_once_shuffled_and_together(make):
    dataset = make(image_pairs.sample_records(400))
    assert dataset.element_spec == (tf.TensorSpec([None, 24, 32, 3]),) * 2
    inputs, outputs = zip(*dataset, strict=True)
    assert [batch.shape for batch in inputs] == [(64, 24, 32, 3)] * 6 + [(16, 24, 32, 3)]
    assert (np.concatenate(inputs) + np.concatenate(outputs) == 255).all()
    found = [image.tobytes() for image in np.concatenate(inputs)]
    expected = [np.float32(samples.pixels(n, 32)[:24]).tobytes() for n in range(400)]
    assert sorted(found) == sorted(expected)
    assert found != expected


@pytest.mark.parametrize(("reader", "hidden"), [("inpainting", 0.25), ("extrapolation", 0.75)])
@pytest.mark.parametrize("training", [True, False])
def test_data_provider_gives_aligned_inputs_targets_and_masks(reader, hidden, training):
    records = data_provider.sample_records()
    provider = data_provider.DataProvider(
        records, reader, 8, training=training, size=56, targets=True
    )
    assert (provider.num_samples, provider.steps_per_epoch) == (21, 3)
    assert json.loads(Path(records.split(",")[1] + ".json").read_text()) == {"count": 9}
    batches = [batch for _, batch in zip(range(3), provider, strict=False)]
    numbers = [int(path[:-4]) for batch in batches for path in batch["paths"]]
    assert (sorted(numbers), numbers == sorted(numbers)) == (list(range(21)), not training)
    first = batches[0]
    assert (first["inputs"] == first["targets"] * (1 - first["masks"])).all()
    assert provider.reader.inverse_mask(first["masks"]).mean() == 255 * hidden
    centers = [samples.pixels(n)[4:60, 4:60] for n in numbers[:8]]
    gap = np.abs(provider.reader.inverse_image(first["targets"]).astype(int) - centers).mean()
    assert (gap < 14) == (not training)


@pytest.mark.parametrize("training", [True, False])
def test_data_provider_blanks_a_random_rectangle_and_gives_the_whole_image(training):
    records = data_provider.sample_records()
    batches = iter(data_provider.DataProvider(records, "rectangle", 21, training=training, size=32))
    first, second = next(batches), next(batches)
    assert (first["inputs"] == first["targets"] * (1 - first["masks"])).all()
    assert (first["targets"] * first["masks"]).any((1, 2, 3)).all()
    for mask in first["masks"]:
        height, width = mask.any(1).sum(), mask.any(0).sum()
        assert (mask.sum(), 8 <= height <= 16, 8 <= width <= 16) == (height * width, True, True)
    assert len({mask.tobytes() for mask in first["masks"]}) > 18
    assert (first["masks"] == second["masks"]).all() == (not training)


def test_data_provider_counts_nothing_if_told_and_names_a_missing_file(cache, capsys):
    records = data_provider.sample_records()
    data_provider.main(["--records", records, "--num-samples", "17"])
    assert capsys.readouterr().out.startswith("17 samples, 3 steps")
    assert not [*cache.iterdir(), *Path(records.split(",")[0]).parent.glob("*.json")]
    with pytest.raises(SystemExit):
        data_provider.main(["--records", f"{records},absent.tfrecord"])
    assert "'absent.tfrecord'" in capsys.readouterr().err


def test_triplets_are_those_of_the_listing(tmp_path):
    paths = triplets.sample_files(tmp_path, 4, 3)
    listed = json.loads(paths[2].read_text())["test"]["triplets"]
    batch = triplets.triplets(*paths, "test")[:]
    labels = np.transpose([side["image_label"] for side in batch]).tolist()
    assert labels == [[n, *pair] for n, pairs in enumerate(listed) for pair in pairs]
    assert (batch[2]["image_raw"] == [samples.pixels(row[2], 256) for row in labels]).all()


@pytest.mark.parametrize(
    ("program", "output"),
    [
        (
            disk_images,
            r"20 images\n(\(8, .*\n){2}\(4, 64, 64, 3\), from -0.\d+ to 0.\d+\n\(8, .*\n",
        ),
        (image_pairs, r"(\w+: 500 pairs in 8 batches, first \[\(64, 24, 32, 3\)\]\n){2}"),
        (data_provider, r"21 samples, 3 steps an epoch\n(\([58], 64, 64, 3\) from \d+.jpg\n){3}"),
        (triplets, r"300 triplets\n(\((128|44), 256, 256, 3\) first labels: (\d+) \3 \d+\n){3}"),
    ],
)
def test_each_runs_with_no_flags(program, output, capsys):
    program.main([])
    assert re.fullmatch(output, capsys.readouterr().out)


def last_percentage(capsys):
    return float(re.findall(r"([\d.]+)%", capsys.readouterr().out)[-1])


def test_metric_learning_mines_once_an_epoch_with_the_model_as_it_is_then(monkeypatch, capsys):
    monkeypatch.setattr(metric_learning, "mine", mine := Mock(wraps=metric_learning.mine))
    metric_learning.main([])
    output = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]
    assert (losses[-1] < losses[0] / 2, output.endswith(" 100.0%\n")) == (True, True)
    assert len({call.args[0].tobytes() for call in mine.call_args_list}) == mine.call_count == 4


def test_keras_learns_and_resumes_to_the_same_weights(tmp_path, capsys):
    def train(epochs, name):
        tf.keras.utils.set_random_seed(0)
        return train_keras.main(["--epochs", str(epochs), "--checkpoint", str(tmp_path / name)])

    alone = train(4, "alone.keras")
    assert float(re.findall(r"val_accuracy: ([\d.]+)", capsys.readouterr().out)[-1]) > 0.95
    train(1, "stopped.keras")
    for ours, expected in zip(
        train(4, "stopped.keras").get_weights(), alone.get_weights(), strict=True
    ):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_torch_learns_from_a_folder_and_holds_its_validation_rows_out(capsys):
    training, validation = train_torch.split(samples.image_folder(20), 8)
    assert (len(validation), len({*training.paths, *validation.paths})) == (4, 20)
    train_torch.main(["--epochs", "3"])
    assert last_percentage(capsys) > 95


# An epoch has three steps, each with a save, and a fourth save after its evaluation.
@pytest.mark.parametrize("saves", [2, 3, 4])
def test_torch_resumes_to_the_same_weights(tmp_path, monkeypatch, saves):
    flags = ["--folder", str(samples.image_folder(30)), "--batch-size", "8", "--save-every", "1"]

    def train(name):
        train_torch.main([*flags, "--epochs", "2", "--checkpoint", str(tmp_path / name)])
        return torch.load(tmp_path / name)["model"]

    def save_until_stopped(state, path):
        if len(saved) == saves:
            raise InterruptedError
        saved.append(path)
        save(state, path)

    save, saved = torch.save, []
    unbroken = train("unbroken.pt")
    monkeypatch.setattr(torch, "save", save_until_stopped)
    with pytest.raises(InterruptedError):
        train("stopped.pt")
    monkeypatch.setattr(torch, "save", Mock(wraps=save))
    torch.testing.assert_close(train("stopped.pt"), unbroken, rtol=0, atol=0)
    assert torch.save.call_count == 8 - saves


def test_the_manual_shows_the_torch_script_as_it_is():
    assert Path(train_torch.__file__).read_text() in (ROOT / "docs/pytorch.md").read_text()


def test_segmentation_learns(capsys):
    segmentation.main([])
    assert last_percentage(capsys) > 90


def test_the_full_recipe_learns(capsys):
    full_recipe.main([])
    assert last_percentage(capsys) > 90


def test_multi_crop_training_lowers_the_loss_and_beats_the_untrained_network(capsys):
    multi_crop.main([])
    output = capsys.readouterr().out
    losses = list(map(float, re.findall(r"loss ([\d.]+)", output)))
    untrained, trained = map(float, re.findall(r"([\d.]+)%", output))
    assert losses[-1] < 0.7 * losses[0]
    assert trained > untrained + 15


@pytest.mark.parametrize("program", [full_recipe, multi_crop])
def test_the_recipes_take_a_folder_smaller_than_a_batch(program, capsys):
    program.main(["--folder", str(samples.image_folder(15)), "--epochs", "1", "--size", "40"])
    assert re.search(r"Epoch 1: loss \d", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("recipe", "rows"),
    [
        ("augment.py:source", 4),
        ("full_recipe.py:sample_loader", 16),
        ("multi_crop.py:sample_views", 16),
    ],
)
def test_each_recipe_can_be_previewed_as_its_docstring_says(command, tmp_path, recipe, rows):
    assert f"preview examples/{recipe}" in (ROOT / "examples" / recipe.split(":")[0]).read_text()
    said = command("preview", ROOT / "examples" / recipe, "-o", tmp_path / "out.png").out
    assert said.startswith(f"{rows} rows, with image")
