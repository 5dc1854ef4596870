"""Packs of documents that lie behind URLs."""

import numpy as np
import pytest
from support import example, write

import fastread as fr

# The last is long enough to be read in parts.
DOCUMENTS = [np.arange(1, length, dtype="<u2") for length in (5, 40, 2, 17, 3000)]


def assert_every_token_comes_once(source, split):
    packs = source.pack(16, split=split)
    tokens = np.concatenate([batch["tokens"] for batch in fr.Loader(packs, 7, shuffle=True)])
    assert sorted(tokens[tokens != 0]) == sorted(np.concatenate(DOCUMENTS))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_remote_records(server, tmp_path, compression, split):
    write(tmp_path / "data", [example(tokens=tokens) for tokens in DOCUMENTS], compression)
    server.add("data", (tmp_path / "data").read_bytes())
    source = fr.tfrecords(f"{server.url}/data", {"tokens": fr.Int64((None,))})
    assert source.lengths("tokens").tolist() == list(map(len, DOCUMENTS))
    assert_every_token_comes_once(source, split)


@pytest.mark.parametrize("split", [False, True])
def test_a_list_of_urls(server, split):
    for number, tokens in enumerate(DOCUMENTS):
        server.add(f"{number}.bin", tokens.tobytes())
    urls = [f"{server.url}/{number}.bin" for number in range(len(DOCUMENTS))]
    assert_every_token_comes_once(fr.files(urls, {"tokens": fr.Raw("uint16", (None,))}), split)
