"""The workload of images with captions, which are tokenized in `collate=`.

Its one peer is fastread itself, reading the images alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import fastread as fr
from bench.photos import PHOTO_WORKLOADS, PhotoWorkload
from bench.workloads import Workload

IMAGES_ALONE = "images-alone"
_WORDS, _VOCABULARY, _MOST_TOKENS = 20_000, 8_000, 77


@dataclass(frozen=True)
class Captions(PhotoWorkload):
    """The photos' own files, over and over, each time with another caption."""

    def files(self) -> list[str]:
        return self.photo_files()

    def source(self, files: list[str] | None = None) -> fr.Source:
        """Returns the images alone."""
        return fr.files(self.photo_files(), self.features)

    def captions(self) -> list[str]:
        """Returns sentences of 6 to 18 invented words, whose frequencies follow Zipf's law."""
        rng, letters = np.random.default_rng(0), list("etaoinshrdlucmfwypvbgké")
        words = ["".join(rng.choice(letters, size)) for size in rng.integers(2, 10, _WORDS)]
        return [
            " ".join(words[rank % _WORDS] for rank in rng.zipf(1.2, length)).capitalize() + "."
            for length in rng.integers(6, 19, self.records)
        ]


def with_captions(workload: Workload, epochs: int | None) -> fr.Loader:
    """Gives the images, and their captions' tokens and attention masks."""
    from tokenizers import ByteLevelBPETokenizer

    assert isinstance(workload, Captions)
    captions, tokenizer = workload.captions(), ByteLevelBPETokenizer(lowercase=True)
    tokenizer.train_from_iterator(captions, _VOCABULARY, min_frequency=1, show_progress=False)
    tokenizer.enable_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)

    def collate(rows: Any, _: np.random.Generator) -> dict[str, Any]:
        encoded = tokenizer.encode_batch([row["caption"] for row in rows])
        return {
            "image": rows.batch["image"],
            "tokens": np.array([each.ids for each in encoded]),
            "mask": np.array([each.attention_mask for each in encoded]),
        }

    features = {**workload.features, "caption": fr.Text()}
    source = fr.files(workload.photo_files(), features, columns={"caption": captions})
    return fr.Loader(source, workload.batch_size, shuffle=True, epochs=epochs, collate=collate)


def in_torch(workload: Workload, epochs: int | None) -> Any:
    """The same through `fr.torch.dataset`."""
    return fr.torch.dataset(with_captions(workload, epochs))


_TRAIN = PHOTO_WORKLOADS["imagenet-train"]
CAPTION_WORKLOADS = {
    "captions": Captions(
        "captions",
        batch_size=64,
        target=0.8,
        distinct=2048,
        features={"image": _TRAIN.features["image"]},
        peer_buffer=2048,
    )
}
