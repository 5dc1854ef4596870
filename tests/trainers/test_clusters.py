"""Real processes on loopback, on files of uneven sizes."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
import tensorflow as tf
from pictures import encoded, picture
from processes import NO_KERAS, free_port, run_python
from support import ROOT, N, assert_same, example, numbered, rows_of, write

import fastread as fr

PROGRAMS = ROOT / "tests/programs"
ROWS = list(range(41))


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    numbered(tmp_path / "data", [3, 0, 31, 7])
    return tmp_path / "data"


@pytest.fixture
def start():
    """Starts Python with these arguments, and kills it at the end of the test."""
    with contextlib.ExitStack() as stack:

        def start(*args, **environment):
            command, env = (
                [sys.executable, *map(str, args)],
                {**os.environ, **NO_KERAS, **environment},
            )
            process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def assert_each_row_comes_once_an_epoch(workers):
    for form in workers[0]:
        orders = []
        for epoch in zip(*(worker[form] for worker in workers), strict=True):
            batches = [batch for own in epoch for batch in own["batches"]]
            orders.append([n for batch in batches for n in batch])
            assert sorted(orders[-1]) == ROWS, form
            assert len({len(own["batches"]) for own in epoch}) == 1
            assert all(batches) or "auto-sharded" in form  # TensorFlow splits those again.
        assert orders[0] != orders[1]


def test_two_workers_under_multi_worker_mirrored_strategy(data, start):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    settings = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
    workers = [
        start(PROGRAMS / "mirrored_workers.py", data, TF_CONFIG=json.dumps(s)) for s in settings
    ]
    found = [json.loads(worker.communicate(timeout=200)[0]) for worker in workers]
    assert_each_row_comes_once_an_epoch(found)
    assert {epoch["total"] for own in found for form in own.values() for epoch in form} == {
        sum(ROWS)
    }


def test_the_replicas_of_one_worker_each_get_a_shard_and_resume(data):
    code = """
        import json, tensorflow as tf
        cpu = tf.config.list_physical_devices("CPU")[0]
        three = [tf.config.LogicalDeviceConfiguration()] * 3
        tf.config.set_logical_device_configuration(cpu, three)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1", "CPU:2"])
        loader = fr.Loader(fr.tfrecords(sys.argv[1], fr.Int64(key="n")), 4, shuffle=True)
        for step in (0, 2):
            loader.set_step(step)
            dataset = fr.tf.distribute(loader, strategy, reshuffle_each_iteration=False)
            print(json.dumps([[part.numpy().tolist() for part in b.values] for b in dataset]))
        dataset = fr.tf.distribute(loader, strategy)
        loader.set_step(3)
        for dataset in (dataset, fr.tf.distribute(loader, strategy)):
            print(json.dumps([[part.numpy().tolist() for part in b.values] for b in dataset]))
    """
    whole, resumed, moved, following = map(
        json.loads, run_python(code, data, **NO_KERAS).stdout.splitlines()
    )
    assert [list(map(len, step)) for step in whole] == [[4, 4, 4]] * 3 + [[2, 2, 1]]
    assert sorted(n for step in whole for batch in step for n in batch) == ROWS
    assert (resumed, moved) == (whole[2:], whole[3:])
    assert sorted(n for step in following for batch in step for n in batch) == ROWS
    assert following != whole


def test_ranks_under_jax_are_checked_too(data, start):
    code = """if True:
        import sys, jax, fastread as fr
        rank = int(sys.argv[3])
        jax.distributed.initialize(sys.argv[2], 2, rank, coordinator_bind_address=sys.argv[2])
        source = fr.tfrecords(sys.argv[1], fr.Int64(key="n"))
        for rows, shuffle in ((source, True), (source.sample([1] * 41), False)):
            for options in ({}, {"shard": (rank, 2), "seed": rank}, {"shard": (rank, 2)}):
                try:
                    print(len(list(fr.Loader(rows, 4, shuffle=shuffle, **options))))
                except ValueError as error:
                    print(error)
    """
    address = f"127.0.0.1:{free_port()}"
    for rank in [start("-c", code, data, address, rank) for rank in range(2)]:
        lines = rank.communicate(timeout=200)[0].splitlines()
        for unsharded, seeded, steps in (lines[:3], lines[3:]):
            assert ("shard='auto'" in unsharded, "same seed" in seeded, steps) == (True, True, "6")


def test_two_ranks_under_torchrun(data, start, tmp_path):
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2, *address]
    run = start(*launch, PROGRAMS / "ddp_rank.py", data, tmp_path, GLOO_SOCKET_IFNAME="lo")
    assert run.wait(200) == 0
    ranks = [json.loads((tmp_path / f"rank-{rank}").read_text()) for rank in range(2)]
    assert_each_row_comes_once_an_epoch([rank.pop("forms") for rank in ranks])
    assert ranks[0] == ranks[1]


def test_tf_data_service_splits_an_epoch_dynamically_over_two_workers(data, start):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.split("://")[1]
    workers = [
        start(PROGRAMS / "service_worker.py", address, fr.tf.library_path()) for _ in range(2)
    ]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 2
    loader = fr.Loader(fr.tfrecords(data, N), 2, shuffle=True, epochs=3)
    dataset = fr.tf.dataset(loader, reshuffle_each_iteration=False)
    served = dataset.apply(service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target))
    batches = [batch.tolist() for batch in served.as_numpy_iterator()]
    assert loader.stats()["rows"] == 0
    assert sorted(rows_of(batches)) == sorted(ROWS * 3)
    assert sorted(batches) == sorted(batch.tolist() for batch in loader)
    endless = fr.tf.dataset(fr.Loader(loader.source, 2, shuffle=True, epochs=None))
    served = endless.apply(service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target))
    assert sorted(rows_of(served.take(21))) == ROWS


def test_a_tf_data_service_worker_mixes_batches_as_the_loader_does(tmp_path, start):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.split("://")[1]
    worker = start(PROGRAMS / "service_worker.py", address, fr.tf.library_path())
    assert worker.stdout.readline() == "ready\n"
    records = [example(n=n, image=encoded(picture(seed=n), "PNG")) for n in range(10)]
    features = fr.Image(8, key="image", dtype="bfloat16"), N
    source = fr.tfrecords(write(tmp_path / "data", records), features)
    loader = fr.Loader(source, 3, shuffle=True, mixup=fr.Mixup(10, alpha=1, cutmix=1))
    dataset = fr.tf.dataset(loader, reshuffle_each_iteration=False)
    served = list(dataset.apply(service.distribute(service.ShardingPolicy.OFF, dispatcher.target)))
    assert loader.stats()["rows"] == 0
    for ours, expected in zip(served, loader, strict=True):
        assert_same(dict(enumerate(ours)), dict(enumerate(expected)))


def test_a_job_that_is_killed_and_resumed_ends_with_the_same_weights(tmp_path, start):
    records = [example(n=n, image=encoded(picture(seed=n), "JPEG")) for n in range(10)]
    job = [PROGRAMS / "killed_job.py", write(tmp_path / "data", records)]
    assert start(*job, tmp_path / "alone", -1).wait() == 0
    ends = [start(*job, tmp_path / "killed", step).wait() for step in (3, 8, 9, -1)]
    assert ends == [-signal.SIGKILL] * 3 + [0]
    assert (tmp_path / "killed").read_text() == (tmp_path / "alone").read_text()
    assert json.loads((tmp_path / "alone").read_text())[1] == 16


def test_ranks_that_start_together_share_the_index_cache(tmp_path, start, cache):
    numbered(tmp_path, [300] * 20)
    code = (
        "import sys, fastread as fr; print(flush=True); open(sys.argv[3]).read()\n"
        "source = fr.tfrecords(sys.argv[1], fr.Int64(key='n'))\n"
        "loader = fr.Loader(source, 50, shuffle=True, shard=(int(sys.argv[2]), 6))\n"
        "print(*(n for batch in loader for n in batch))"
    )
    gates = [tmp_path / f"gate-{rank}" for rank in range(6)]
    for gate in gates:
        os.mkfifo(gate)
    ranks = [start("-c", code, tmp_path / "part-*", rank, gates[rank]) for rank in range(6)]
    for rank in ranks:
        rank.stdout.readline()
    for gate in gates:
        gate.write_text("")
    assert sorted(int(n) for rank in ranks for n in rank.stdout.read().split()) == list(range(6000))
    assert sorted(entry.suffix for entry in cache.iterdir()) == [".index"] * 20 + [".lock"]
