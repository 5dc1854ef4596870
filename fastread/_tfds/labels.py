"""The names of a ClassLabel's classes."""

from fastread._net.network import Network
from fastread._tfds.folder import bad_metadata, file_in, read_file
from fastread._tfds.schema import Labels

_MOST_NUMBERED = 2**24


def class_names(folder: str, labels: Labels, network: Network) -> list[str]:
    """Returns the lines of the labels file; or with no such file, the numbers as text."""
    path = file_in(folder, labels.file)
    try:
        lines = read_file(path, network).decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        if (labels.count or 0) > _MOST_NUMBERED:
            raise bad_metadata(
                path, f"there is no such file to name {labels.count:,} classes; use their numbers"
            ) from None
        return list(map(str, range(labels.count or 0)))
    names = [name for line in lines.replace("\r", "\n").split("\n") if (name := line.strip())]
    if labels.count not in (None, len(names)):
        raise bad_metadata(
            path,
            f"the file has {len(names):,} names, but features.json says that there are "
            f"{labels.count:,} classes; give each class a line that is not blank",
        )
    return names
