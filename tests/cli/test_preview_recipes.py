"""`fastread preview` of whole recipes, judged by the pixels of its picture."""

import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from painted import painted
from pictures import encoded
from PIL import Image
from support import example, sequence_example, write

import fastread as fr
from fastread._cli.scenes import SceneReader

SIDE, GAP, CAPTION = 72, 4, 16
RED, BLUE = (200, 20, 40), (20, 60, 220)
NOISE = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder has noise.png, and a red cat and a blue dog in pets/."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Image.fromarray(NOISE).save("noise.png")
    for name, colour in (("cat", RED), ("dog", BLUE)):
        Path("pets", name).mkdir(parents=True)
        Image.new("RGB", (SIDE, SIDE), colour).save(f"pets/{name}/1.png")


@pytest.fixture
def preview(command):
    """Writes the code into train.py, and returns the picture of its `recipe`."""

    def preview(code, *flags):
        Path("train.py").write_text("import fastread as fr\n" + textwrap.dedent(code))
        command("preview", *flags, "train.py:recipe")
        return np.array(Image.open("preview.png"))

    return preview


def cell(sheet, line=0, column=0):
    top, left = line * (SIDE + GAP), column * (SIDE + GAP)
    return sheet[top : top + SIDE, left : left + SIDE].astype(int)


def gray_png(level, side=SIDE):
    return encoded(Image.new("L", (side, side), level), "PNG")


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 0), ("float16", 0), ("bfloat16", 1)])
def test_normalising_and_the_layout_are_undone(preview, dtype, error, layout):
    options = f"dtype={dtype!r}, layout={layout!r}, mean=fr.IMAGENET_MEAN, std=fr.IMAGENET_STD"
    sheet = preview(f"recipe = fr.files(['noise.png'], fr.Image({options}))")
    assert sheet.shape == (SIDE + CAPTION, SIDE, 3)
    assert np.abs(cell(sheet) - NOISE).max() <= error


def test_gray_transparent_and_deep_images_are_shown_as_rgb(preview):
    Image.new("RGBA", (SIDE, SIDE), (228, 28, 128, 51)).save("clear.png")
    Image.fromarray(np.uint16([[0, 1000, 4000] * (SIDE // 3)] * SIDE)).save("deep.png")
    sheet = preview("""
        recipe = fr.zip(
            fr.files(["noise.png"], fr.Image(channels=1)),
            fr.files(["clear.png"], fr.Image(channels=4)),
            fr.files(["deep.png"], fr.Image(channels=1, dtype="uint16")),
        )
    """)
    assert np.abs(cell(sheet) - np.array(Image.fromarray(NOISE).convert("L"))[..., None]).max() <= 1
    assert (cell(sheet, 0, 1) == [148, 108, 128]).all()
    assert cell(sheet, 0, 2)[0, :3, 0].tolist() == [0, 64, 255]


def test_each_view_and_copy_is_shown_with_its_own_augmentation(preview):
    sheet = preview("""
        flips = fr.Image(72, flip="all", copies=6)
        recipe = fr.files(["noise.png"], {"a": fr.Image(augment=[fr.aug.Invert()]), "b": flips})
    """)
    assert (cell(sheet) == 255 - NOISE).all()
    symmetries = [np.rot90(own, turns) for own in (NOISE, NOISE[::-1]) for turns in range(4)]
    found = [
        [(cell(sheet, 0, n) == own).all() for own in symmetries].index(True) for n in range(1, 7)
    ]
    assert len(set(found)) > 2


@pytest.mark.parametrize("feature", ["fr.Image({}, frames=3)", "fr.Sequence(fr.Image({}))"])
def test_each_copy_of_a_clip_has_a_line_of_frames(preview, feature):
    write("clips", [example(video=[gray_png(level) for level in (10, 20, 30)])])
    video = feature.format(f"{SIDE}, key='video', copies=2, layout='CHW'")
    sheet = preview(f"recipe = fr.tfrecords('clips', {video})")
    levels = [[cell(sheet, line, frame).mean() for frame in range(3)] for line in range(2)]
    assert levels == [[10, 20, 30]] * 2


def test_each_frame_has_its_own_mask(command):
    write("clips", [example(video=[gray_png(0)] * 3, mask=[gray_png(n) for n in (0, 1, 0)])])
    command("preview", "clips", "--frames", 3, "--size", SIDE)
    sheet = np.array(Image.open("preview.png"))
    assert [cell(sheet, 0, frame).max() for frame in range(3)] == [0, 127, 0]


@pytest.mark.parametrize(
    "options", ["", "max_boxes=5", "order='xyxy'", "normalized=False, max_boxes=3"]
)
def test_masks_and_boxes_lie_on_each_warped_copy(preview, options):
    """Rectangle n fills colour channel n of a black image, so the pixels say where it has gone."""
    painted("data", "PNG", 1)
    code = f"""
        steps = [fr.aug.Translate(x=(-0.1, 0.1), y=(-0.1, 0.1), whole=True)]
        image = fr.Image({SIDE}, flip="both", augment=steps, copies=4, interpolation="nearest")
        boxes = fr.Boxes(upright=False, {options})
        source = fr.tfrecords("data", {{"image": image, "mask": fr.Mask(), "boxes": boxes}})
        recipe = source.select
    """.rstrip()
    plain, masked, boxed = (
        preview(f"{code}({names})") for names in (["image"], ["image", "mask"], ["image", "boxes"])
    )
    for copy in range(4):
        pixels = cell(plain, 0, copy)
        assert ((cell(masked, 0, copy) != pixels).any(2) == pixels.any(2)).mean() > 0.99
        outline = np.argwhere((cell(boxed, 0, copy) == [255, 25, 25]).all(2))
        rectangle = np.argwhere(pixels[..., 0])
        assert np.abs(outline.min(0) - rectangle.min(0)).max() <= 1
        assert np.abs(outline.max(0) - rectangle.max(0)).max() <= 1
    assert len({cell(plain, 0, copy).tobytes() for copy in range(4)}) == 4


@pytest.mark.parametrize("kind", ["alpha", "cutmix"])
def test_a_loader_shows_its_mixup_with_the_shares_of_each_class(preview, kind):
    mixup = fr.Mixup(2, **{kind: 4})
    sheet = preview(f"""
        source = fr.image_folder("pets", fr.Image({SIDE}, dtype="float32", std=255))
        recipe = fr.torch.dataset(fr.Loader(source, 256, mixup={mixup!r}))
    """)
    source = fr.image_folder("pets", fr.Image(SIDE, dtype="float32", std=255))
    scene = next(SceneReader(source).scenes(next(iter(fr.Loader(source, 4, mixup=mixup)))))
    shares = {name: int(share[:-1]) for share, name in map(str.split, scene.caption.split(","))}
    assert 5 < shares["cat"] < 95
    expected = (shares["cat"] * np.array(RED) + shares["dog"] * np.array(BLUE)) / 100
    np.testing.assert_allclose(cell(sheet).mean((0, 1)), expected, atol=2)
    assert sheet[SIDE : SIDE + CAPTION, :SIDE].min() < 100  # The caption.


def test_a_label_that_is_selected_twice_is_shown_as_targets_and_as_itself():
    names = {"image": 0, "targets": 1, "label": 1}
    source = fr.image_folder("pets", fr.Image(8)).select(names)
    batch = next(iter(fr.Loader(source, 2, mixup=fr.Mixup(2, alpha=1, p=0, label="targets"))))
    assert next(SceneReader(source).scenes(batch)).caption == "100% cat, 0% dog; cat"


def test_a_clip_with_no_frames_leaves_its_row_blank(preview):
    write("clips", [example(other=1), example(video=[gray_png(9)] * 2)])
    sheet = preview("recipe = fr.tfrecords('clips', fr.Sequence(fr.Image(), key='video'))")
    assert (sheet[:SIDE, :SIDE].min(), (sheet == 9).sum()) == (255, 2 * SIDE * SIDE * 3)


def test_an_image_of_the_program_reads_the_paths_and_the_program_does_not_train(preview):
    Path("settings.py").write_text(f"SIDE = {SIDE}")
    code = """
        import argparse, settings
        argparse.ArgumentParser().parse_args()
        def recipe():
            return fr.Image(settings.SIDE, augment=[fr.aug.Invert()])
        if __name__ == "__main__":
            raise RuntimeError("training")
    """
    assert (cell(preview(code, "pets"), 0, 1) == 255 - np.array(BLUE)).all()


def test_a_map_is_shown_and_small_images_of_any_size_are_enlarged(preview):
    Image.fromarray(NOISE[:32, :20]).save("small.png")
    Image.fromarray(NOISE[:8, :8]).save("tiny.png")
    code = "recipe = fr.files(['small.png', 'tiny.png'], fr.Image()).map(lambda x, _: x // 2)"
    assert (preview(code)[:128, :80] == NOISE[:32, :20].repeat(4, 0).repeat(4, 1) // 2).all()


def test_flags_give_a_policy_copies_and_a_resized_crop(command):
    command("preview", "noise.png", "--size", SIDE, "--augment", "trivialaugment", "--copies", 5)
    sheet = np.array(Image.open("preview.png"))
    assert len({cell(sheet, 0, copy).tobytes() for copy in range(5)}) > 3
    command("preview", "noise.png", "--size", SIDE - 4, "--resize", SIDE)
    assert (np.array(Image.open("preview.png"))[: SIDE - 4] == NOISE[2:-2, 2:-2]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.py", "as in train.py:source"),
        ("train.py:print(1)", "name a variable or a function"),
        ("absent.py:source", "No such file"),
        ("train.py:loader", "has no 'loader'; choose from image, source"),
        ("train.py:fr", "is a module; name a source"),
        ("train.py:image", "add the path of the data"),
        ("train.py:source pets", "has its own data"),
        ("train.py:source train.py:image", "name one recipe"),
        ("train.py:source --flip", "sets what --flip would"),
        ("train.py:source --box-labels x", "sets what --box-labels would"),
        ("train.py:broken", "train.py, line 4: ZeroDivisionError"),
        ("train.py:leaves", "train.py, line 5: the program exited"),
        ("train.py:labels", "has no fr.Image"),
        ("train.py:scaled", "name the source before the map"),
    ],
)
def test_a_mistake_in_naming_a_recipe_gets_one_line(command, arguments, message):
    Path("train.py").write_text(
        "import sys, fastread as fr\n"
        "image = fr.Image(8)\n"
        "source = fr.image_folder('pets', image)\n"
        "def broken(): 1 / 0\n"
        "def leaves(): sys.exit(0)\n"
        "def labels(): return source.select(1)\n"
        "def scaled(): return source.map(lambda row, _: (row[0] / 255, row[1]))\n"
    )
    (line,) = command("preview", *arguments.split(), status=2).err.splitlines()
    assert message in line


def test_bench_times_a_loader_of_the_program(command):
    Path("train.py").write_text(
        "import fastread as fr\n"
        "source = fr.image_folder('pets', fr.Image(8, dtype='float32')).repeat(50)\n"
        "loader = fr.Loader(source, 5, mixup=fr.Mixup(2, alpha=1))\n"
        "mapped = source.map(lambda row, _: row)\n"
    )
    for name, batch_size in (("loader", 5), ("mapped", 64)):
        report = command("bench", f"train.py:{name}", "--seconds", 0.05, "--json").json
        assert (report["batch_size"], list(report["rows_per_second"])) == (batch_size, ["fastread"])
        assert report["rows_per_second"]["fastread"] > 0


@pytest.mark.parametrize("kind", ["Example", "SequenceExample"])
def test_inspect_verify_and_preview_know_a_clip(command, kind):
    def record(frames):
        steps = {"video": [[frame] for frame in frames]}
        return example(video=frames) if kind == "Example" else sequence_example({}, steps)

    frames = [gray_png(level) for level in (10, 20, 30)]
    write("clips", [record(frames), record([*frames[:2], frames[2][:-30]])])
    features = command("inspect", "clips", "--json").json["features"]
    assert "'video': fr.Sequence(feature=fr.Image(size=(224, 224)))" in features
    assert "'video' holds lists of images" in command("verify", "clips", "--images", status=2).err
    report = command("verify", "clips", "--key", "video", "--json", status=1).json
    assert (report["sound"], [fault["index"] for fault in report["faults"]]) == (1, [1])
    command("preview", "clips", "--size", SIDE, "-n", 1)
    sheet = np.array(Image.open("preview.png"))
    assert [cell(sheet, 0, frame).mean() for frame in range(8)] == [10, 20] + [30] * 6


def test_a_loaders_collate_function_is_timed_but_not_drawn(command, preview):
    sheet = preview(
        """
        calls = []
        def collate(rows, rng):
            calls.append(len(rows))
            return 0.5
        recipe = fr.Loader(fr.files(['noise.png'] * 3, fr.Image()), 3, collate=collate)
        """,
        "-n",
        1,
    )
    assert (cell(sheet) == NOISE).all()
    report = command("bench", "train.py:recipe", "--seconds", 0.05, "--json").json
    assert report["rows_per_second"]["fastread"] > 0
    assert set(sys.modules["fastread_recipe"].calls) == {3}


def test_bench_reads_a_grouped_loaders_images_on_the_device_that_it_is_given(command, monkeypatch):
    monkeypatch.setenv("FASTREAD_DALI_DEVICE", "neither")
    Path("train.py").write_text(
        "import fastread as fr\n"
        "loader = fr.Loader(fr.image_folder('pets', fr.Image(8)), 2, group_by=[1, 0])\n"
    )
    run = command("bench", "train.py:loader", "--device", "gpu", "--seconds", 0.01, status=2)
    assert "FASTREAD_DALI_DEVICE must be" in run.err
