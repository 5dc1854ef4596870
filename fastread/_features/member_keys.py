"""What the extension in a key says about the features that can read a WebDataset member."""

import os
import re

_PICKLES = frozenset(["pkl", "pickle", "pyd", "pth"])
# The bytes of these are never a value themselves: MessagePack stores 53 as the text "5".
_WRAPPED = frozenset(["mp", "msg", "msgpack", "npz", "ten", "tb", "tenbin"])
_ALTERNATIVE = re.compile(r"([^;/]+)([^;]*)")


def member_key(feature: object, key: str | bytes, *, as_stored: bool) -> str | bytes:
    """Returns the key to ask the engine for. Raises ValueError if it would need unpickling.

    Unless the feature takes members `as_stored`, it gets the value inside a wrapped one.
    """

    def resolved(alternative: re.Match[str]) -> str:
        extension, path = alternative.groups()
        kind = extension.strip().lower().removesuffix(".gz").rpartition(".")[2]
        if kind in _PICKLES and (path or not as_stored):
            raise ValueError(
                f"{feature!r} cannot read {key!r}: the member is a pickle, which fastread never "
                f"loads, since that can run any code; if you trust the shards, read it with "
                f"Bytes(key={extension!r}) and load it in a map, or else store it as .npy or JSON"
            )
        return f"{extension}/" if kind in _WRAPPED and not (path or as_stored) else alternative[0]

    text = _ALTERNATIVE.sub(resolved, os.fsdecode(key))
    return text if isinstance(key, str) else os.fsencode(text)
