"""Making COCO datasets without fastread, and reading them with pycocotools."""

import contextlib
import io
import json

import numpy as np
from pictures import encoded, picture
from pycocotools.coco import COCO

import fastread as fr

PIXELS = fr.Boxes(order="xyxy", normalized=False)
CATEGORIES = [
    {"id": 90, "name": "toothbrush"},
    {"id": 1, "name": "person"},
    {"id": 17, "name": "猫"},
]


def document(count=12):
    """Ids have gaps and no order. Some images have no box; some boxes are crowds, or empty."""
    rng = np.random.default_rng(0)
    images, annotations = [], []
    for row, number in enumerate(rng.permutation(count).tolist()):
        width, height = 40 + row, 30 + row % 5
        ids = {"id": 7 * number, "file_name": f"{number}.png"}
        images.append({**ids, "width": width, "height": height})
        for _ in range(row % 4 * 2):
            n = len(annotations)
            box = rng.uniform(1, 14, 4).round(2) * [1, 1, n % 5 != 0, n % 7 != 0]
            annotations.append(
                {
                    "segmentation": {"counts": [3, 4], "size": [1, 7]} if n % 2 else [[1.5] * 6],
                    "id": 3 * n + 1,
                    "image_id": 7 * number,
                    "category_id": CATEGORIES[n % 3]["id"],
                    "bbox": box.tolist(),
                    "area": box[2] * box[3],
                    "iscrowd": int(n % 4 == 1),
                    "attributes": {"id": 5, "bbox": None, "images": [{"id": 1}]},
                }
            )
    rng.shuffle(annotations)
    lists = {"images": images, "annotations": annotations, "categories": CATEGORIES}
    return json.loads(json.dumps({"info": {"images": 3}, **lists}))


def image_files(dataset):
    """Returns each image's bytes, by its name."""
    return {
        image["file_name"]: encoded(picture(image["width"], image["height"], seed), "PNG")
        for seed, image in enumerate(dataset["images"])
    }


def save_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def save_json(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(dataset))
    return path


def pycocotools_rows(path):
    """Returns what each row should hold, with boxes as corners in pixels."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(path)
    rows = []
    for image_id in coco.getImgIds():
        found = coco.loadAnns(coco.getAnnIds([image_id]))
        boxes = np.reshape([each["bbox"] for each in found], (-1, 4))
        rows.append(
            {
                "image_id": image_id,
                "boxes": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
                "category_ids": [each["category_id"] for each in found],
                "names": [coco.cats[each["category_id"]]["name"] for each in found],
                "iscrowd": [each["iscrowd"] for each in found],
            }
        )
    return rows


def assert_rows(source, expected, same=lambda id: id):
    """`same` turns one of the source's ids into the expected rows' form."""
    for (_, found), row in zip(source, expected, strict=True):
        np.testing.assert_allclose(found["boxes"], row["boxes"], atol=1e-4)
        assert [same(source.category_ids[n]) for n in found["labels"]] == row["category_ids"]
        assert [source.classes[n] for n in found["labels"]] == row["names"]
        assert found["iscrowd"].tolist() == row["iscrowd"]
        assert same(found["image_id"]) == row["image_id"]
