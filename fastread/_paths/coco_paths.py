"""Finding the images that a COCO file names."""

import os
import re
from urllib.parse import quote, unquote, urlsplit

from fastread._net.names import is_url

_WEB_FOLDER = re.compile(r"(?P<path>\s*https?://[^?#]*)(?P<query>\?[^#]*)?.*", re.I | re.DOTALL)
_NAMES_TRIED = 16


def image_paths(folder: str, file_names: list[str], urls: list[str]) -> list[str]:
    """Returns the path or URL of each image. An image with no file name has a `coco_url`."""
    names = [name if is_url(name) else name.replace("\\", "/") for name in file_names]
    if not all(names):
        tails = {n: _tail(url) for n, url in enumerate(urls) if not names[n]}
        # LVIS takes a split's images from several of COCO's folders, which lie side by side.
        parent, slash, last = folder.rstrip("/").rpartition("/")
        if len(tails) == len(names) and any(t.startswith(f"{last}/") for t in tails.values()):
            folder = parent + slash
        names = [name or tails[n] for n, name in enumerate(names)]
    if is_url(folder):  # A name must not lead from a server to this machine's files.
        names = [name.lstrip("/") for name in names]
    if web := _WEB_FOLDER.fullmatch(folder):
        start, query = web["path"].rstrip("/"), web["query"] or ""
        return [n if is_url(n) else f"{start}/{quote(os.fsencode(n))}{query}" for n in names]
    if not is_url(folder) and _lie_flat(folder, names):
        names = list(map(_last_part, names))
    start = os.path.join(folder, "")
    return [name if name.startswith("/") or is_url(name) else start + name for name in names]


def _tail(url: str) -> str:
    """Returns a URL's last folder and file, as in `train2017/1.jpg`."""
    return unquote("/".join(urlsplit(url).path.lstrip("/").split("/")[-2:]))


def _last_part(name: str) -> str:
    return (_tail(name) if is_url(name) else name).rpartition("/")[2]


def _lie_flat(folder: str, names: list[str]) -> bool:
    """Says whether the files lie in `folder` itself, without the folders that their names have.

    Exporters often write the paths of the machine on which the images were labelled.
    """
    tried = names[:: -(-len(names) // _NAMES_TRIED)]
    if any(os.path.exists(os.path.join(folder, name)) for name in tried):
        return False
    found = any(os.path.exists(os.path.join(folder, _last_part(name))) for name in tried)
    return found and len(set(map(_last_part, names))) == len(set(names))
