"""Folders are layers, and each depends only on those below it."""

import ast
import re
from fnmatch import fnmatch

from support import ROOT

PACKAGE = ROOT / "fastread"

# Lowest first. Each entry is a folder or a module directly in fastread/.
PYTHON_LAYERS = [
    "_native",
    "_errors",
    "_pickles",
    "_base",
    "_plan",
    "_net",
    "_paths",
    "_writing",
    "_rows",
    "aug",
    "_features",
    "_tfds",
    "_layout",
    "_gpu",
    "_stages",
    "_sources",
    "_loading",
    "_trainers",
    "tf",
    "torch",
    "keras",
    "_old_pickles",
    "__init__",
    "_cli",
    "__main__",
]


# Lowest first. Each entry is a folder of cpp/. Each container has a folder that matches formats/*.
CPP_LAYERS = [
    "base",
    "kernels",
    "io",
    "net",
    "net/curl",
    "image/pixels",
    "image/huffman",
    "image/png",
    "image/codecs",
    "image",
    "values",
    "plan",
    "image/augment",
    "formats",
    "order",
    "source",
    "table",
    "columns",
    "loader",
    "loader/stream",
    "pack",
    "formats/*",
    "writing",
    "coco",
    "python",
    "tf",
]


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].partition(".")[0]


def imported_layers(source, package):
    """Yields the line and the layer of each import of fastread, wherever in the module it is."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = list(package[: len(package) + 1 - node.level]) if node.level else []
            start += node.module.split(".") if node.module else []
            names = [[*start, alias.name] for alias in node.names]
        else:
            continue
        for top, *rest in names:
            if top == "fastread":
                yield node.lineno, rest[0] if rest and rest[0] in PYTHON_LAYERS else "__init__"


def test_every_python_folder_and_top_module_has_a_place_among_the_layers():
    found = {layer_of(path) for pattern in ("*.py", "*.pyi") for path in PACKAGE.rglob(pattern)}
    assert sorted(found) == sorted(PYTHON_LAYERS)


def test_no_python_module_imports_from_a_higher_layer():
    upward = [
        f"{path.relative_to(ROOT)}:{line} imports {layer}"
        for path in sorted(PACKAGE.rglob("*.py"))
        for line, layer in imported_layers(path.read_text(), path.parent.relative_to(ROOT).parts)
        if PYTHON_LAYERS.index(layer) > PYTHON_LAYERS.index(layer_of(path))
    ]
    assert upward == []


def test_imports_are_seen_in_every_spelling_and_within_functions():
    source = (
        "import numpy, fastread._gpu.loop\n"
        "from fastread import _native, Loader\n"
        "def later():\n"
        "    from .._loading import loader\n"
        "    from . import checks\n"
    )
    found = list(imported_layers(source, ("fastread", "_base")))
    assert found == [(1, "_gpu"), (2, "_native"), (2, "__init__"), (4, "_loading"), (5, "_base")]


def rank_of(folder):
    """Fails for a folder that has no place among the layers."""
    (rank,) = (n for n, layer in enumerate(CPP_LAYERS) if fnmatch(folder, layer))
    return rank


def test_no_cpp_file_includes_from_a_higher_layer_or_from_another_container():
    includes = [
        (path.relative_to(ROOT / "cpp"), folder)
        for path in sorted((ROOT / "cpp").rglob("*"))
        if path.suffix in (".h", ".cc")
        for folder in re.findall(r'^#\s*include "(.*?)/?[^/]*"', path.read_text(), re.MULTILINE)
    ]
    upward = [
        f"{path} includes from {folder!r}"
        for path, folder in includes
        if folder != str(path.parent) and rank_of(folder) >= rank_of(str(path.parent))
    ]
    assert upward == []
    assert {rank_of(str(path.parent)) for path, _ in includes} == set(range(len(CPP_LAYERS)))


def test_no_two_cpp_headers_define_the_same_type():
    """Neither the compiler nor the linker notices that, unless one unit includes both."""
    headers = {}
    for path in sorted((ROOT / "cpp").rglob("*.h")):
        text = path.read_text()
        namespaces = tuple(re.findall(r"^namespace ([\w:]+) \{", text, re.MULTILINE)[:1])
        definition = r"^(?:class|struct|enum class|enum) (?:alignas\(\w+\) )?(\w+) [^;\n]*\{"
        for name in re.findall(definition, text, re.MULTILINE):
            headers.setdefault((*namespaces, name), []).append(path.name)
    assert ("fastread", "Tensor") in headers
    assert {name: found for name, found in headers.items() if len(found) > 1} == {}
