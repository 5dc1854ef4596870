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

    def written_out(node: Node) -> Node:
        if "base" in node:
            return {**node, "base": list(map(written_out, _bases(node)))}
        if uses[id(node)] == 1:
            return node
        source = None if id(node) in numbers else node
        number = numbers.setdefault(id(node), len(numbers))
        return {"kind": "reused", "number": number, "source": source}

    return list(map(written_out, nodes))


def _bases(node: Node) -> list[Node]:
    return base if isinstance(base := node["base"], list) else [base]


def _innermost(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from _innermost(_bases(node)) if "base" in node else [node]
