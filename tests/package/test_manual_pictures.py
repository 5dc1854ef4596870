"""The pictures in docs/pictures, and the script that draws them."""

import re
import runpy

import numpy as np
from PIL import ExifTags, Image
from support import ROOT

import fastread as fr

PICTURES = sorted(ROOT.glob("docs/pictures/*.webp"))


def captions(path):
    return Image.open(path).getexif()[ExifTags.Base.ImageDescription].splitlines()


def test_every_public_step_has_a_picture():
    public = {name: getattr(fr.aug, name) for name in fr.aug.__all__}
    steps = {name for name, value in public.items() if issubclass(value, fr.aug.Step)} - {"Step"}
    shown = {caption.partition("(")[0] for path in PICTURES for caption in captions(path)}
    assert "RandAugment" in steps
    assert steps - shown == set()


def test_the_pictures_are_what_the_script_draws_and_are_small(tmp_path):
    runpy.run_path(str(ROOT / "scripts/manual_pictures.py"))["main"](["--out", str(tmp_path)])
    assert sorted(path.name for path in tmp_path.iterdir()) == [path.name for path in PICTURES]
    for path in PICTURES:
        assert captions(tmp_path / path.name) == captions(path)
        # Blocks are compared, since lettering differs between builds of Pillow.
        fresh, kept = (np.int16(Image.open(own).reduce(32)) for own in (tmp_path / path.name, path))
        assert np.abs(fresh - kept).max() < 20, "run scripts/manual_pictures.py"
    assert sum(path.stat().st_size for path in PICTURES) < 400_000


def test_the_manual_shows_each_picture_with_alt_text():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    shown = re.findall(r"!\[[^\]]{20,}\]\(pictures/(.*?)\)", manual)
    assert sorted(set(shown)) == [path.name for path in PICTURES]
