"""The row set of whole files, each of which comes with a row of a table."""

from collections.abc import Callable
from typing import Any

from fastread._net.network import Network
from fastread._rows.concat import Concat
from fastread._rows.file_sets import FileSet, WholeFiles
from fastread._rows.row_set import RowSet
from fastread._rows.table_rows import TableRows
from fastread._rows.view import View


class FilesWithTable(WholeFiles, kind="files_with_table"):
    """The rows of `files`, in which a key reads a column of `table`. Their identity stays."""

    def __init__(self, files: FileSet, table: TableRows) -> None:
        if (rows := table.native.rows()) != len(files.paths):
            raise ValueError(
                f"the columns have {rows:,} rows, for {len(files.paths):,} files; give a row for "
                "each file"
            )
        self.table, self.found_by_search = table, files.found_by_search
        super().__init__(files.paths, {**files.node, "table": table.node}, Network(files._http))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {**state, "node": {**state["node"], "table": None}, "table": self.table}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.table = state["table"]
        super().__setstate__({**state, "node": {**state["node"], "table": self.table.node}})

    def _whole_node(self) -> dict[str, Any]:
        return {**self.node, "table": self.table.node_for_graph}


def with_file_sets(row_set: RowSet, change: Callable[[FileSet], FileSet]) -> RowSet:
    """Returns the same rows, with each set of files replaced by one that is as long."""
    if isinstance(row_set, View):
        return row_set.of_other(with_file_sets(row_set.base, change))
    if isinstance(row_set, Concat):
        return Concat(
            [view.of_other(with_file_sets(view.base, change)) for view in row_set.members]
        )
    return change(row_set.file_sets[0])


def without_reading_files(row_set: RowSet) -> RowSet:
    """Returns the same rows for a scan of their columns, in which no whole file is opened."""

    def unread(files: FileSet) -> FileSet:
        if not isinstance(files, WholeFiles):
            return files
        other, state = object.__new__(type(files)), files.__getstate__()
        other.__setstate__({**state, "node": {**state["node"], "unread": True}})
        return other

    return with_file_sets(row_set, unread)
