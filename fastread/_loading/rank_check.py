"""Checks that the ranks of a group read different rows of one order."""

import contextlib
import json
import sys
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastread._loading.shard import joined_group, tensorflow_cluster
from fastread._loading.state import describe_grouping
from fastread._sources.source import Source

_TIMEOUT_SECONDS = 5
_loaders_compared = Counter[int]()  # By number of rows. It numbers the keys in the store.


class _Place(NamedTuple):
    """The start of one loader's keys in the group's store, and this process's part in it."""

    name: str
    rank: int
    world: int


class RankCheck:
    """Compares one loader's settings with those of the next rank.

    A loader is often made before its process group, so the check waits for the first read.
    """

    def __init__(self, source: Source, plan: dict[str, Any], options: Mapping[str, Any]) -> None:
        self._source, self._plan, self._options = source, plan, options
        self.disagreement: str | None = None
        """How the next rank differs, "" if it does not, or `None` before the comparison."""
        self.place: _Place | None = None
        """Where the ranks have compared this loader, if they have."""

    def check(self, *, for_framework: bool) -> None:
        """Raises ValueError if the ranks would lose or repeat rows."""
        shuffled = self._plan["shuffle"] or self._source._order
        needs_shard = shuffled and self._options["shard"] is None
        if self._plan["world"] > 1:
            if for_framework:
                expect_not_sharded_again()
            self.compare(self._plan["rank"], self._plan["world"])
        elif needs_shard and not (for_framework and _keras_shards()):
            _expect_no_group()

    def compare(self, rank: int, world: int) -> None:
        """Raises ValueError if the next rank is known to have another order."""
        if self.disagreement is None and (joined_group() or tensorflow_cluster()):
            names = ["shuffle", "batch_size", "drop_remainder", "remainder"]
            if self._plan["shuffle"] or self._plan["order"]:
                names += ["seed", "window", "interleave"]
            settings = {name: self._plan[name] for name in names}
            settings |= {"group_by": None, **describe_grouping(self._options)}
            settings["data"] = self._source._identity()
            settings["queries"] = self._source._query_hash()
            order = self._source._order
            rows = order.node["rows"] if order else len(self._source)
            _loaders_compared[rows] += 1
            self.place = _Place(f"fastread/{rows}/{world}/{_loaders_compared[rows]}", rank, world)
            self.disagreement = _disagreement(self.place, settings)
        if self.disagreement:
            raise ValueError(self.disagreement)

    def compare_list(self, epoch: int, digest: str) -> None:
        """Raises ValueError if a neighbouring rank is known to have another list for the epoch.

        A rank waits only briefly for another, but whichever of two comes later sees both lists.
        """
        if self.place is None:
            return
        name, rank, world = self.place
        for other in dict.fromkeys([(rank + 1) % world, (rank - 1) % world]):
            key = f"{name}/list/{epoch}"
            reply = _exchange(f"{key}/{rank}", json.dumps(digest), f"{key}/{other}", world)
            if reply is not None and json.loads(reply) != digest:
                raise ValueError(
                    f"take's function gave ranks {rank} and {other} other indices for epoch "
                    f"{epoch}, so rows would be lost and others repeated; return the whole list on "
                    "every rank, since shard= splits it: draw only from rng, and broadcast what "
                    "comes from the model"
                )


def _keras_shards() -> bool:
    """Says whether Keras splits each dataset that it is given among several processes."""
    keras: Any = sys.modules.get("keras")
    distribution = keras.distribution.distribution() if hasattr(keras, "distribution") else None
    several = getattr(distribution, "_is_multi_process", False)
    return bool(several and getattr(distribution, "auto_shard_dataset", True))


def expect_not_sharded_again() -> None:
    """Raises ValueError if Keras would shard a loader that is sharded already."""
    if _keras_shards():
        raise ValueError(
            "Keras's distribution would shard this sharded loader again, and lose rows; make the "
            "loader without shard=, or set the distribution's auto_shard_dataset to False"
        )


def _expect_no_group() -> None:
    """Raises ValueError in a group of ranks, where a shuffled loader needs a shard."""
    if (group := joined_group()) and group[1] > 1:
        raise ValueError(
            f"this loader has no shard=, so all {group[1]} ranks would train on the same batches; "
            "pass shard='auto', or shard=(0, 1) for all rows on each rank"
        )


def _disagreement(place: _Place, settings: dict[str, Any]) -> str:
    """Describes how the next rank's settings differ, or returns "" if they are not known to.

    It asks the group's key-value store. That is no collective call, so a rank that reads alone
    waits only briefly and goes on.
    """
    name, rank, world = place
    other = (rank + 1) % world
    reply = _exchange(f"{name}/{rank}", json.dumps(settings), f"{name}/{other}", world)
    for option, theirs in json.loads(reply or "{}").items():
        if option == "queries" and None in (theirs, settings[option]):
            continue  # One of the two reads a copy of the data.
        if theirs != settings[option] and option in ("data", "queries"):
            return (
                f"ranks {rank} and {other} have other files, or the same in another order, so rows "
                "would be lost and others repeated; sort the paths, and seed any random split"
            )
        if theirs != settings[option]:
            return (
                f"rank {rank} has {option}={settings[option]} and rank {other} {option}={theirs}, "
                f"so rows would be lost and others repeated; give every rank the same {option}, "
                "since shard= already gives each its own rows and draws"
            )
    return ""


def _exchange(key: str, value: str, wanted: str, world: int) -> str | bytes | None:
    """Stores `value` in the group's key-value store, and returns the value of the key `wanted`.

    Returns `None` if there is no store, or if the wait times out.
    """
    group = joined_group()
    torch, jax = sys.modules.get("torch.distributed"), sys.modules.get("jax._src.distributed")
    if group and group[1] == world and torch and torch.is_available() and torch.is_initialized():
        store = torch.distributed_c10d._get_default_store()
        store.set(key, value)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not (found := store.check([wanted])) and time.monotonic() < deadline:
            time.sleep(0.01)
        return bytes(store.get(wanted)) if found else None
    # JAX and TensorFlow report a timeout as an error.
    if group and group[1] == world and jax and (client := jax.global_state.client):
        with contextlib.suppress(RuntimeError):
            client.key_value_set(key, value, allow_overwrite=True)
            return str(client.blocking_key_value_get(wanted, 1000 * _TIMEOUT_SECONDS))
    if context := tensorflow_cluster():
        errors = sys.modules["tensorflow"].errors
        with contextlib.suppress(errors.AlreadyExistsError):
            context.set_config_key_value(key, value)
        with contextlib.suppress(errors.OpError):
            return str(context.get_config_key_value(wanted, 1000 * _TIMEOUT_SECONDS))
    return None
