"""The PNG workload."""

import io
import itertools
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

import fastread as fr
from bench.photos import PhotoWorkload

SIZE = (512, 512)


@dataclass(frozen=True)
class Pngs(PhotoWorkload):
    """The photos at one size, as Pillow writes PNG files. Every side gives the same pixels."""

    def _names(self) -> tuple[str, list[str]]:
        return f"png-{self._tag()}", [f"{n:05}.png" for n in range(self.records)]

    def _write(self, paths: list[Path]) -> None:
        for path, content in zip(paths, itertools.cycle(map(_as_png, self.photos))):
            path.write_bytes(content)


def _as_png(photo: Path) -> bytes:
    out = io.BytesIO()
    picture = PIL.Image.open(photo).convert("RGB").resize(SIZE, PIL.Image.Resampling.LANCZOS)
    picture.save(out, "PNG", icc_profile=None)  # The peers would spend time on warnings about some.
    return out.getvalue()


PNG = Pngs(
    "png",
    batch_size=32,
    target=2,
    distinct=512,
    features={"image": fr.Image()},
    peer_buffer=512,
    in_folder=True,
)
