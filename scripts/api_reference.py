"""Prints docs/api.md, from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import fastread as fr

INTRODUCTION = """# API reference

`scripts/api_reference.py` makes this page from the docstrings, which also have examples.
`fr.IMAGENET_MEAN` and `fr.IMAGENET_STD` are ImageNet's statistics for each channel, from 0 to 255.
"""


def call_of(name: str, value: Any) -> str:
    signature = inspect.signature(value)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def text_of(value: Any) -> str:
    text = (inspect.getdoc(value) or "").split("\n\n>>>")[0]
    text = re.sub(r"\n(Args|Attributes):\n", "\n", text)
    return re.sub(r"\n {8}", "\n  ", re.sub(r"\n {4}(\w+):", r"\n- `\1`:", text))


def members_of(value: Any) -> dict[str, Any]:
    """Returns what a class defines. A policy also has `steps`, from a private base class."""
    if not inspect.isclass(value):
        return {}
    return {**vars(value), "steps": getattr(value, "steps", None)}


def entries() -> Iterator[str]:
    made_for_the_user = (
        fr.Source,
        fr.ImageFolder,
        fr.coco,
        fr.Coco,
        fr.GpuArray,
        fr.Feature,
        fr.aug.Step,
        fr.Damage,
        fr.DataError,
        fr.DataWarning,
    )
    names = {
        "fr": (fr, [*fr.__all__, "zip"]),
        "fr.aug": (fr.aug, fr.aug.__all__),
        "fr.keras": (fr.keras, fr.keras.__all__),
        "fr.tf": (fr.tf, fr.tf.__all__),
        "fr.torch": (fr.torch, fr.torch.__all__),
    }
    for prefix, (module, public) in names.items():
        for name in public:
            if not callable(value := getattr(module, name)):
                continue
            call = (
                "" if value in made_for_the_user else f"`{call_of(f'{prefix}.{name}', value)}`\n\n"
            )
            yield f"## {prefix}.{name}\n\n{call}{text_of(value)}\n"
            for own, member in members_of(value).items():
                if not own.startswith("_") and isinstance(member, property):
                    yield f"**`.{own}`** {text_of(member)}\n"
                elif not own.startswith("_") and inspect.isfunction(member):
                    yield f"**`.{call_of(own, member)}`** {text_of(member)}\n"


if __name__ == "__main__":
    print(INTRODUCTION, *entries(), sep="\n", end="")
