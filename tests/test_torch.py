"""fr.torch.dataset, Lightning and JAX."""

import jax
import lightning
import numpy as np
import pytest
import torch
from pictures import picture
from support import N, example, numbered, rows_of, write

import fastread as fr


@pytest.fixture
def loader(tmp_path):
    return fr.Loader(fr.tfrecords(numbered(tmp_path, [9, 13]), N), 4, shuffle=True)


def test_batches_are_tensors_of_the_same_structure(tmp_path):
    path = write(tmp_path / "a", [example(n=n, list=np.arange(n), name=b"x") for n in range(3)])
    features = {"n": fr.Int64(dtype="float16"), "list": fr.Int64((None,)), "name": fr.Bytes()}
    source = fr.tfrecords(path, features)
    for given in (source, source.map(lambda row, rng: row)):
        dataset = fr.torch.dataset(fr.Loader(given, 3), pin_memory=True)
        (batch,) = dataset
        assert (len(dataset), batch["n"].dtype, batch["n"].tolist()) == (
            1,
            torch.float16,
            [0, 1, 2],
        )
        assert batch["n"].is_pinned() == torch.cuda.is_available()
        assert isinstance(batch["list"].values, torch.Tensor)
        assert batch["list"].to_list() == [[], [0], [0, 1]]
        assert batch["list"].row_lengths().tolist() == [0, 1, 2]
        assert batch["name"].tolist() == [b"x"] * 3


def test_a_data_loader_with_no_workers_gives_each_row_once_in_a_new_order(loader):
    batches = torch.utils.data.DataLoader(fr.torch.dataset(loader), batch_size=None)
    first, second = rows_of(batches), rows_of(batches)
    assert sorted(first) == sorted(second) == list(range(22))
    assert (len(batches), first != second) == (6, True)


def test_a_data_loader_with_workers_refuses_with_the_cure(loader):
    next(iter(loader))  # Threads are running at the fork.
    options = {"batch_size": None, "num_workers": 1, "multiprocessing_context": "fork"}
    with pytest.raises(RuntimeError, match="num_workers=0"):
        list(torch.utils.data.DataLoader(fr.torch.dataset(loader), **options))


class Pairs(torch.utils.data.Dataset):
    def __init__(self, *sources):
        self.sources = sources

    def __len__(self):
        return len(self.sources[0])

    def __getitem__(self, row):
        return [source[row] for source in self.sources]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "persistent_workers": True}])
def test_sources_in_a_data_loader_draw_anew_each_epoch_and_in_step(tmp_path, options):
    picture().save(tmp_path / "a.png")
    crops = [fr.files([tmp_path / "a.png"] * 8, fr.Image(4, crop="random")) for _ in range(2)]
    draws = crops[0].with_features(fr.Index()).map(lambda _, rng: rng.random())

    def two_epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Pairs(*crops, draws), 8, **options)
        return [[side.tolist() for side in next(iter(loader))] for _ in range(2)]

    first, second = two_epochs()
    assert (first[0], second[0]) == (first[1], second[1])
    assert all(ours != theirs for ours, theirs in zip(first, second, strict=True))
    assert two_epochs() == [first, second]
    assert draws[3] == draws[3]


def test_a_map_may_give_bfloat16(loader):
    halves = loader.source.map(
        lambda n, _: (jax.numpy.bfloat16.dtype.type(n / 2), torch.tensor(n).bfloat16())
    )
    ours, converted = next(iter(fr.torch.dataset(fr.Loader(halves, 3))))
    assert (ours.dtype, ours.tolist(), converted.tolist()) == (
        torch.bfloat16,
        [0, 0.5, 1],
        [0, 1, 2],
    )


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def training_step(self, batch, _):
        self.seen.append(batch.tolist())
        return (self.weight * batch).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_lightning_trains_on_it_and_resumes_within_and_between_epochs(loader, tmp_path):
    def fit(checkpoint=None, callbacks=()):
        model, quiet = Recorder(), {"logger": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=3,
            callbacks=[*callbacks],
            default_root_dir=tmp_path,
            **quiet,
        )
        trainer.fit(model, fr.torch.dataset(loader._copy()), ckpt_path=checkpoint)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1
    )
    expected = [batch.tolist() for _ in range(3) for batch in loader]
    at_ends = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    assert fit(callbacks=[saver, at_ends]) == expected
    assert fit(tmp_path / "epoch=1.ckpt") == expected[12:]
    for step in (6, 8):
        assert fit(tmp_path / f"step={step}.ckpt") == expected[step:]


def test_jax_takes_the_batches_as_they_are(loader):
    assert sum(int(jax.jit(jax.numpy.sum)(batch)) for batch in loader) == sum(range(22))
