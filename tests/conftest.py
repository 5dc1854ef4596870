import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def shared():
    """Other people's files, which are not part of the project."""
    folder = Path(
        os.environ.get("FASTREAD_SHARED") or Path(__file__).resolve().parents[2] / "shared"
    )
    if not (folder / "corpus").is_dir():
        pytest.skip("the corpus is in neither ../shared nor $FASTREAD_SHARED")
    return folder


@pytest.fixture(params=["mapped", "read"])
def access(request, monkeypatch):
    """Each way of getting at a plain file's bytes."""
    monkeypatch.setenv("FASTREAD_MMAP", "1" if request.param == "mapped" else "0")
    return request.param


@pytest.fixture
def decode(tmp_path):
    """Decodes one file's bytes with these options of Image."""
    import fastread as fr

    def decode(content, *size, **options):
        (tmp_path / "picture").write_bytes(content)
        return fr.files([tmp_path / "picture"], fr.Image(*size, **options))[0]

    return decode


@pytest.fixture
def read(tmp_path):
    """Writes records with TensorFlow, and returns them as one batch."""
    from support import write

    import fastread as fr

    def read(records, features):
        path = write(tmp_path / "data.tfrecord", records)
        (batch,) = fr.Loader(fr.tfrecords(path, features), len(records))
        return batch

    return read
