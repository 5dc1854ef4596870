"""Getting a source, a loader or an Image from the user's Python file, named as FILE.py:NAME."""

import inspect
import os
import sys
import traceback
import types
from pathlib import Path

import fastread as fr

Recipe = fr.Source | fr.Loader | fr.Image

# Not "__main__", so that a training script does not train.
_MODULE_NAME = "fastread_recipe"


def split_recipe(specs: list[str]) -> tuple[str | None, list[str]]:
    """Returns the argument that names something in a Python file, if one does, and the others."""
    named = [spec for spec in specs if _names_python(spec)]
    if len(named) > 1:
        raise ValueError(f"name one recipe, not both {named[0]} and {named[1]}")
    return named[0] if named else None, [spec for spec in specs if spec not in named]


def load_recipe(spec: str) -> Recipe:
    """Runs the file, and returns its variable NAME, or the result of its function NAME."""
    path, name = (spec, "") if spec.endswith(".py") else spec.rsplit(":", 1)
    if not name.isidentifier():
        raise ValueError(f"name a variable or a function of the file, as in {path}:source")
    code = Path(path).read_bytes()
    module = sys.modules[_MODULE_NAME] = types.ModuleType(_MODULE_NAME)
    module.__file__ = path
    sys.path.insert(0, str(Path(path).resolve().parent))  # As `python FILE.py` does.
    arguments, sys.argv = sys.argv, [path]
    try:
        exec(compile(code, path, "exec"), vars(module))
        value = vars(module).get(name)
        value = value() if inspect.isroutine(value) else value
    except (Exception, SystemExit) as error:
        raise ValueError(_describe(error, path)) from error
    finally:
        sys.argv = arguments
    if name not in vars(module):
        others = [other for other, own in vars(module).items() if isinstance(own, Recipe)]
        cure = f"choose from {', '.join(others)}" if others else "define it outside any function"
        raise ValueError(f"{path} has no {name!r}; {cure}")
    value = getattr(value, "loader", value)  # From fr.torch.dataset.
    if not isinstance(value, Recipe):
        raise TypeError(f"{spec} is a {type(value).__name__}; name a source, a loader or an Image")
    return value


def loader_of(recipe: fr.Source | fr.Loader, batch_size: int, **options: object) -> fr.Loader:
    """Returns a new loader of all the rows. It keeps a given loader's other options."""
    loader = recipe if isinstance(recipe, fr.Loader) else fr.Loader(recipe, batch_size)
    all_rows = {"shard": (0, 1), "drop_remainder": False, "remainder": None}
    return loader._copy(batch_size=batch_size, **all_rows, **options)


def _names_python(spec: str) -> bool:
    if "://" in spec:
        return False
    return spec.endswith(".py") or (
        spec.rpartition(":")[0].endswith(".py") and not os.path.exists(spec)
    )


def _describe(error: BaseException, path: str) -> str:
    """Returns one line, with the last place in the file that the error passed through."""
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == path]
    place = f"{path}, line {lines[-1]}" if lines else path
    if isinstance(error, SystemExit):
        return f'{place}: the program exited; put its work under `if __name__ == "__main__":`'
    return f"{place}: {type(error).__name__}: {error}"
