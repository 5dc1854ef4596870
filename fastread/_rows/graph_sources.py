"""Sources for a TensorFlow graph, which holds each list of files once."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fastread._plan import Node
from fastread._rows.row_set import RowSet


def sources_for_graph(row_sets: Sequence[RowSet]) -> list[Node]:
    """Returns the plan's `source`. Files that several views read are written out at first use."""
    nodes: list[Node] = [row_set.node_for_graph for row_set in row_sets]
    uses = Counter(map(id, _innermost(nodes)))
    numbers: dict[int, int] = {}
    return [_written_out(node, uses, numbers) for node in nodes]


def _written_out(node: Node, uses: Counter[int], numbers: dict[int, int]) -> Node:
    if "base" in node:
        return {**node, "base": [_written_out(base, uses, numbers) for base in _bases(node)]}
    if uses[id(node)] == 1:
        return node
    source = None if id(node) in numbers else node
    number = numbers.setdefault(id(node), len(numbers))
    return {"kind": "reused", "number": number, "source": source}


def _bases(node: Node) -> list[Node]:
    return base if isinstance(base := node["base"], list) else [base]


def _innermost(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from _innermost(_bases(node)) if "base" in node else [node]
