"""The words of a vocabulary, which the engine holds once for all the plans that name them."""

import hashlib
from typing import Any
from weakref import WeakValueDictionary

from fastread import _native
from fastread._pickles import Pickled


class SharedWords(Pickled, kind="shared_words"):
    """Keeps the engine's table alive. A plan names it by a digest, the same in every process."""

    name: str
    native: _native.Vocabulary

    @staticmethod
    def of(encoded: bytes) -> "SharedWords":
        """Returns one object for equal words, so that a pickle too holds them once."""
        words = SharedWords()
        words.__setstate__({"encoded": encoded})
        return _LIVE.setdefault(words.name, words)

    def __getstate__(self) -> dict[str, Any]:
        return {"encoded": self.native.encoded()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.name = hashlib.sha256(state["encoded"]).hexdigest()[:32]
        self.native = _native.Vocabulary(self.name, state["encoded"])


_LIVE: WeakValueDictionary[str, SharedWords] = WeakValueDictionary()
