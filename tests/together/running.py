"""Runs a job on real loaders, and holds each batch to the model's."""

import contextlib
import json
import pickle

import pytest
from expected_rows import assert_batch
from modelled_epochs import group_values

import fastread as fr


def assert_job(job, store):
    """The job gives every step that the model has, and then ends or is refused as predicted."""
    delivered = []
    with contextlib.ExitStack() as loaders:
        try:
            _run(job, store, loaders, delivered)
        except AssertionError:
            raise
        except Exception as error:
            if job.refusal is None:
                raise
            pytest.ExceptionInfo.from_exception(error).match(job.refusal)
        else:
            assert job.refusal is None, "the job was not refused"
    assert len(delivered) == sum(len(leg.steps) for leg in job.legs)


def _run(job, store, closing, delivered):
    ranks = []
    for leg in job.legs:
        grouping = {"group_by": group_values(leg.model)} if "group_rows" in job.options else {}
        source = leg.model.make(store)
        if leg.start == "set_source":
            for loader in ranks:
                loader.set_source(source, **grouping)
        else:
            options = {**job.options, **grouping, "threads": leg.threads}
            shards = [(rank, leg.world) for rank in range(leg.world)]
            new = [fr.Loader(source, leg.batch_size, shard=shard, **options) for shard in shards]
            ranks = [closing.enter_context(_resumed(each, leg.start, ranks)) for each in new]
        # A tf.data.Dataset leaves its loader with no state, so only the last leg is read as one.
        is_last = leg is job.legs[-1]
        consumer = "NumPy" if job.case.consumer == "tf" and not is_last else job.case.consumer
        loops = [
            iter(x if consumer == "NumPy" else getattr(fr, consumer).dataset(x)) for x in ranks
        ]
        for step in leg.steps:
            for loop, expected in zip(loops, step.batches, strict=True):
                assert_batch(next(loop), expected, job.case)
            delivered.append(step)
        if leg.steps and consumer != "tf":
            assert_batch(ranks[-1].batch(ranks[-1].step - 1), step.batches[-1], job.case)
        if leg.ends_loop:
            assert all(next(loop, None) is None for loop in loops)
        elif is_last and job.refusal:
            for loop in loops:
                next(loop, None)


def _resumed(loader, how, old_ranks):
    if how == "set_step":
        (step,) = {each.step for each in old_ranks}
        loader.set_step(step)
    elif how is not None:
        (state,) = {json.dumps(each.state_dict()) for each in old_ranks}
        loader.load_state_dict(json.loads(state))
    return pickle.loads(pickle.dumps(loader)) if how == "pickle" else loader
