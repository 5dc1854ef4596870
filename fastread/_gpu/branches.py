"""Running DALI operators on only some samples of a batch.

Inside a branch, an operand must be a Python number or come from the branch's inputs. A constant
array would have a sample for each of the whole batch's.
"""

from collections.abc import Callable
from typing import Any

from nvidia.dali import fn

Node = Any
"""A DALI `DataNode`, which stands for a batch."""


def branch(
    condition: Node, then: Callable[..., Node], otherwise: Callable[..., Node], *inputs: Node
) -> Node:
    """Gives `then(*inputs)` for the samples whose condition holds, and else `otherwise`'s."""
    # These are what DALI turns an `if` into. Calling them spares it rewriting our source.
    halves = (fn._conditional.split(each, predicate=condition) for each in inputs)
    chosen, others = zip(*halves, strict=True)
    return fn._conditional.merge(then(*chosen), otherwise(*others), predicate=condition)


def when(condition: Node, change: Callable[..., Node], pixels: Node, *inputs: Node) -> Node:
    """Gives `change(pixels, *inputs)` for the samples whose condition holds, and else `pixels`."""
    return branch(condition, change, lambda same, *_: same, pixels, *inputs)
