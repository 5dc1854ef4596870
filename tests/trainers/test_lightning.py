"""fr.torch.dataset under the real Lightning."""

import logging

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from support import N, example, numbered, rows_of, write

import fastread as fr

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)


class Killed(Exception):
    pass


class Recorder(lightning.LightningModule):
    """Its checkpoints hold the rows that it has trained on."""

    def __init__(self, batches_left=-1):
        super().__init__()
        self.weight, self.batches_left = torch.nn.Parameter(torch.ones(())), batches_left
        self.trained, self.evaluated = [], []

    def training_step(self, batch, _):
        if self.batches_left == 0:
            raise Killed
        self.batches_left -= 1
        self.trained += batch.tolist()
        return (self.weight * batch).mean()

    def validation_step(self, batch, _):
        self.evaluated += batch.tolist()

    test_step = predict_step = validation_step

    def on_save_checkpoint(self, checkpoint):
        checkpoint["trained"] = list(self.trained)

    def on_load_checkpoint(self, checkpoint):
        self.trained = checkpoint["trained"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    saves = "callbacks" in options
    return lightning.Trainer(accelerator="cpu", enable_checkpointing=saves, **quiet, **options)


@pytest.fixture
def source(tmp_path):
    """Batches of 4 take three steps an epoch."""
    return fr.tfrecords(numbered(tmp_path, [3, 7]), N)


@pytest.mark.parametrize("stage", ["validate", "test", "predict"])
@pytest.mark.parametrize("epochs", [1, 2])
def test_evaluating_sees_every_row(source, stage, epochs):
    model = Recorder()
    getattr(trainer(), stage)(model, fr.torch.dataset(fr.Loader(source, 4, epochs=epochs)))
    assert model.evaluated == list(range(10)) * epochs


@pytest.mark.parametrize(
    ("in_data_loader", "limit"), [(False, "max_steps"), (False, "max_epochs"), (True, "max_epochs")]
)
@pytest.mark.parametrize(
    ("epochs", "every", "kills"),
    [
        (1, None, [4, 5]),  # With no `every`, it saves at each epoch's end.
        (1, 2, [5, 3, 3]),  # It resumes within an epoch, after one's last batch, and within again.
        (2, None, [8]),
        (2, 2, [7, 5]),
        (None, 2, [5, 3]),
    ],
)
def test_a_fit_that_is_killed_and_resumed_trains_on_the_rows_of_an_unbroken_one(
    source, tmp_path, in_data_loader, limit, epochs, every, kills
):
    def fit(model):
        dataset = fr.torch.dataset(fr.Loader(source, 4, shuffle=True, epochs=epochs))
        if in_data_loader:
            dataset = torch.utils.data.DataLoader(dataset, batch_size=None)
        held_out = fr.torch.dataset(fr.Loader(source, 4))
        saver = ModelCheckpoint(
            folder, "last", every_n_train_steps=every, enable_version_counter=False
        )
        saved = next(folder.glob("*.ckpt"), None)
        trainer(**end, callbacks=[saver]).fit(model, dataset, held_out, ckpt_path=saved)
        return model.trained

    folder = tmp_path / "saved"
    end = {"max_epochs": 4 // epochs} if epochs and limit == "max_epochs" else {"max_steps": 12}
    for batches in kills:
        with pytest.raises(Killed):
            fit(Recorder(batches))
    assert fit(Recorder()) == rows_of(fr.Loader(source, 4, shuffle=True, epochs=4))


def test_datasets_that_the_user_chains_or_moves_are_left_alone(source):
    class Mover(Recorder):
        def on_train_epoch_start(self):
            moved.set_epoch(50)

    def shuffled():
        return fr.Loader(source, 4, shuffle=True)

    model = Recorder()
    chain = torch.utils.data.ChainDataset([fr.torch.dataset(shuffled()) for _ in range(2)])
    trainer(max_epochs=1).fit(model, torch.utils.data.DataLoader(chain, batch_size=None))
    assert model.trained == rows_of(shuffled()) * 2
    model, moved, expected = Mover(), fr.torch.dataset(shuffled()), shuffled()
    trainer(max_epochs=2).fit(model, moved)
    expected.set_epoch(50)
    assert model.trained == rows_of(expected) * 2


@pytest.mark.parametrize("precision", ["32-true", "64-true"])
def test_ragged_batches_are_trained_on_and_weigh_as_many_rows_as_they_have(tmp_path, precision):
    class Ragged(Recorder):
        def training_step(self, batch, _):
            self.trained += batch[0].to_list()
            self.log("n", batch[1].float().mean(), on_step=False, on_epoch=True)
            return (self.weight * batch[0].values).sum()

    records = [example(n=n, list=np.arange(n + 1)) for n in range(6)]
    source = fr.tfrecords(write(tmp_path / "a", records), (fr.Int64((None,), key="list"), N))
    model, fitter = Ragged(), trainer(max_epochs=1, precision=precision)
    fitter.fit(model, fr.torch.dataset(fr.Loader(source, 4)))
    assert model.trained == [list(range(n + 1)) for n in range(6)]
    assert float(fitter.callback_metrics["n"]) == pytest.approx(2.5)
