"""Finding the classes and images in a folder as people have them."""

import os
import warnings
from collections.abc import Iterator

from fastread import _native
from fastread._errors import DataWarning
from fastread._paths import is_litter

# A file so named is a row even if it cannot be decoded, so that it is reported and not lost.
_IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif", ".jxl", ".jp2", ".ppm", ".pgm", ".pbm"),
)
# Annotations often lie beside every image, and opening each would be slow.
_TEXT_ENDINGS = (".txt", ".xml", ".csv", ".yaml", ".yml", ".xmp")


def list_classes(root: str) -> dict[str, list[str]]:
    """Returns each sub-folder's name with its images, all sorted."""
    root = root if os.path.exists(root) else os.path.expanduser(root)
    if not os.path.isdir(root):
        raise FileNotFoundError(f"there is no folder {root!r}; check the path")
    loose, folders = _entries(root)
    above = frozenset([_identity(root)])
    classes = {
        os.path.basename(folder): sorted(_images(folder, above)) for folder in sorted(folders)
    }
    if not any(classes.values()):
        cure = "read images that have no class with fr.files" if loose else "check the path"
        raise FileNotFoundError(f"{root!r} has no sub-folder that holds images; {cure}")
    if loose:
        warnings.warn(
            f"images directly in {root!r} have no class, and are left out: {min(loose)!r} is one "
            f"of {len(loose)}",
            DataWarning,
            stacklevel=3,
        )
    return classes


def list_images(root: str) -> list[str]:
    """Returns the images under a folder, at any depth, sorted."""
    return sorted(_images(root, frozenset()))


def has_image_name(path: str) -> bool:
    """Says whether a path, or a URL before its query, ends like an image's."""
    return (path.partition("?")[0] if "://" in path else path).lower().endswith(_IMAGE_ENDINGS)


def is_image_file(path: str) -> bool:
    """Judges by the name, and for a local file also by its first bytes."""
    return has_image_name(path) or (os.path.isfile(path) and _begins_as_image(path))


def _images(folder: str, above: frozenset[tuple[int, int]]) -> Iterator[str]:
    identity = _identity(folder)
    if identity in above:  # A link back up would go round for ever.
        return
    images, folders = _entries(folder)
    yield from images
    for inner in folders:
        yield from _images(inner, above | {identity})


def _identity(folder: str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_dev, status.st_ino


def _entries(folder: str) -> tuple[list[str], list[str]]:
    images, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_litter(entry.name):
                continue
            if entry.is_dir():
                folders.append(entry.path)
            elif has_image_name(entry.name) or _holds_image(entry):
                images.append(entry.path)
    return images, folders


def _holds_image(entry: os.DirEntry[str]) -> bool:
    if entry.name.lower().endswith(_TEXT_ENDINGS):
        return False
    if not entry.is_file():
        # A broken link may stand for a whole class, and leaving it out would shift the labels.
        if not os.path.exists(entry.path):
            raise FileNotFoundError(f"{entry.path!r} is a broken link; mend or remove it")
        return False
    return _begins_as_image(entry.path)


def _begins_as_image(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return _native.image_format(file.read(32)) is not None
