"""fr.coco over HTTP and from a bucket."""

import json
from functools import partial

import pytest
from cocos import PIXELS, assert_rows, document, image_files, pycocotools_rows, save_json
from servers import Handler

import fastread as fr


@pytest.fixture
def dataset():
    """Its file names have characters that mean something else in a URL."""
    dataset = document()
    for image in dataset["images"]:
        image["file_name"] = f"é #?%41 {image['file_name']}"
    return dataset


@pytest.fixture
def expected(dataset, tmp_path):
    return pycocotools_rows(save_json(tmp_path / "local.json", dataset))


def serve(server, folder, dataset):
    for name, content in image_files(dataset).items():
        server.add(f"{folder}/{name}", content)
    return server.add(f"{folder}.json", json.dumps(dataset).encode())


@pytest.mark.parametrize("ranges", [False, True])
def test_the_file_and_the_folder_may_be_urls(server, dataset, expected, ranges):
    server.default = partial(Handler.serve, ranges=ranges)
    url = serve(server, "val", dataset)
    assert_rows(fr.coco(url, f"{server.url}/val/?token=1", fr.Image(), boxes=PIXELS), expected)


def test_they_may_lie_in_a_bucket(server, dataset, expected, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
    serve(server, "bucket/val", dataset)
    options = {"boxes": PIXELS, "http": fr.Http(anonymous=True)}
    assert_rows(fr.coco("gs://bucket/val.json", "gs://bucket/val", fr.Image(), **options), expected)


@pytest.mark.parametrize("field", ["file_name", "coco_url"])
def test_with_no_folder_the_images_own_urls_are_read(server, tmp_path, expected, field):
    dataset = document()
    serve(server, "val", dataset)
    for image in dataset["images"]:
        image[field] = f"{server.url}/val/{image['file_name']}"
    path = save_json(tmp_path / "urls.json", dataset)
    assert_rows(fr.coco(path, None, fr.Image(), boxes=PIXELS), expected)


def test_a_secret_header_does_not_go_to_a_host_that_only_the_file_names(server, other):
    images = [{"id": 1, "file_name": f"{other.url}/1.png"}]
    url = server.add("a.json", json.dumps({"images": images}).encode())
    with pytest.raises(ValueError, match="header_hosts"):
        fr.coco(url, None, fr.Image(), http=fr.Http(headers={"Authorization": "Bearer secret"}))
    assert not other.seen


def test_a_missing_file_is_an_error_that_hides_the_token(server):
    with pytest.raises(fr.DataError, match=r"a\.json.* 404") as caught:
        fr.coco(f"{server.url}/a.json?token=hush", server.url, fr.Image())
    assert "hush" not in str(caught.value)
