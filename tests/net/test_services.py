"""What hubs, stores and web servers really do."""

import base64
import gzip
import itertools
import json
import pickle
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import numpy as np
import pytest
from processes import run_python
from servers import Handler, fetch, status
from support import FIXTURES, N, numbered, rows_of

import fastread as fr


def query_of(handler):
    return {name: value for name, (value,) in parse_qs(urlsplit(handler.path).query).items()}


def test_throttling_is_waited_out_for_longer_than_other_faults(server):
    urls = [server.add(str(code), b"%d" % code, *[status(code)] * 4) for code in (429, 503, 500)]
    loader = fr.Loader(fr.files(urls, fr.Record()), 3, on_error="skip")
    with pytest.warns(fr.DataWarning, match="after 4 tries, the server answered 500"):
        assert next(iter(loader)).tolist() == [b"429", b"503"]


def test_an_outage_while_a_file_is_read_is_waited_out(server, tmp_path):
    content = Path(numbered(tmp_path, [9])[0]).read_bytes()
    url = server.add("a", content, Handler.serve, *[status(502)] * 2, *[Handler.reset] * 2)
    assert rows_of(fr.Loader(fr.tfrecords(url, N), 4)) == list(range(9))


def test_throttling_that_outlasts_the_timeout_is_an_error(server):
    server.default = status(429)
    with pytest.raises(fr.DataError, match=r"answered 429; .* timeout"):
        fetch(server.add("a"), timeout=0.5)
    with pytest.raises(fr.DataError, match=r"answered 429; .* timeout"):
        len(fr.tfrecords(server.add("a"), N, http=fr.Http(timeout=0.5)))


@pytest.fixture
def hub(server, other):
    """Redirects to `other`, with a signature that holds until `server.signature` changes."""

    def redirect(handler):
        handler.reply(302, headers={"Location": f"{other.url}{handler.name}?s={server.signature}"})

    def check(handler):
        handler.serve() if query_of(handler)["s"] == server.signature else handler.reply(403)

    server.default, other.default, server.signature = redirect, check, "0"
    return server


def test_ranges_share_a_redirect_until_its_signature_expires(hub, other, tmp_path):
    other.add("a", Path(numbered(tmp_path, [40], filler=200_000)[0]).read_bytes())
    http = fr.Http(headers={"X-Key": "key"}, buffer_bytes=2**20)
    loader = fr.Loader(fr.tfrecords(f"{hub.url}/a", N, http=http), 4)
    assert (len(loader.source), len(hub.seen)) == (40, 1)
    hub.signature = "1"
    assert rows_of(loader) == list(range(40))
    # Of all the ranges, only those that are in flight together are redirected.
    assert 2 <= len(hub.seen) <= 5
    assert not any("X-Key" in seen.headers for seen in other.seen)


def test_a_redirect_that_has_expired_is_asked_for_once_more(hub, other):
    other.add("a", b"content", status(403))
    assert fetch(f"{hub.url}/a") == b"content"
    other.default = status(403)
    with pytest.raises(fr.DataError, match="answered 403"):
        fetch(f"{hub.url}/a")
    assert len(hub.seen) == 4


def test_a_state_knows_urls_by_their_queries_but_not_by_their_credentials():
    def loader(pattern, ids=range(4)):
        urls = ["http://127.0.0.1:9/" + pattern.format(n) for n in ids]
        return fr.Loader(fr.files(urls, fr.Record()), 2)

    same = [
        ("get?id={}&Expires=1&Signature=a", "get?Expires=2&id={}&Signature=b"),
        ("{}?X-Goog-Date=1&X-Goog-Signature=a", "{}?X-Goog-Date=2&X-Goog-Signature=b"),
        ("{}?sv=1&se=1&sig=a", "{}?sv=2&se=2&sig=b"),
        ("{}?token=a&w=1", "{}?token=b&w=1"),
    ]
    for saved, later in same:
        loader(later).load_state_dict(loader(saved).state_dict())
    others = [("get?id={}", "get?id=1{}"), ("get?key={}", "get?key=1{}"), ("{}?se=1", "{}?se=2")]
    for saved, later in others:
        with pytest.raises(ValueError, match="other data: the queries"):
            loader(later).load_state_dict(loader(saved).state_dict())
    stored = [
        pickle.loads((FIXTURES / "v1-urls.pickle").read_bytes())["state"],
        json.loads((FIXTURES / "v1-state-with-queries.json").read_text()),
    ]
    for state in stored:
        resumed = loader("get?id={}")
        resumed.load_state_dict(state)
        assert resumed.state_dict()["row"] == 2


@pytest.mark.parametrize("join", [fr.concat, fr.zip])
def test_a_state_knows_the_queries_of_each_source_that_is_joined(server, join):
    def loader(*ids):
        sources = (fr.files([f"{server.url}/get?id={n}"], fr.Record()) for n in ids)
        return fr.Loader(join(*sources), 2)

    state = loader(1, 2).state_dict()
    loader(1, 2).load_state_dict(state)
    with pytest.raises(ValueError, match="other data: the queries"):
        loader(1, 3).load_state_dict(state)


def test_files_that_differ_only_in_their_query_are_told_apart(server, tmp_path, command):
    def records(*rows):
        with fr.Writer(tmp_path / "made") as writer:
            for size in rows:
                writer.write(bytes(size))
        return (tmp_path / "made").read_bytes()

    def serve(handler):
        handler.serve(body=files.get(query_of(handler)["id"]), version={"ETag": '"same"'})

    files = {"1": records(100, 216), "2": records(100, 100, 100)}
    files["3"] = files["4"] = files["1"] + b"damage"
    server.default, url = serve, f"{server.url}/get?id="
    for signature in "ab":
        server.seen.clear()
        assert [fr.count(f"{url}{n}&Signature={signature}") for n in "12"] == [2, 3]
    assert len(server.seen) == 2  # The counts are cached, though the URLs were signed anew.
    with pytest.warns(fr.DataWarning):
        assert len(fr.tfrecords([url + "3", url + "4"], fr.Record(), salvage=True).damage) == 2
    urls = (url + n for n in "152")
    report = command("verify", *urls, "--repair", tmp_path / "out", "--json", status=1).json
    assert (report["sound"], len(report["faults"])) == (5, 1)
    assert [each["records"] for each in report["repaired"]] == [2, 3]


def test_an_unknown_content_encoding_leaves_the_bytes_and_a_known_one_is_still_undone(server):
    def encoded(body, encoding):
        return [lambda handler: handler.reply(200, body, {"Content-Encoding": encoding})] * 2

    urls = [server.add(str(n), None, *encoded(b"%d" % n, "aws-chunked")) for n in range(20)]
    urls.append(server.add("20", None, *encoded(gzip.compress(b"20"), "gzip")))
    source = fr.files(urls, fr.Record(), http=fr.Http(1))
    assert [int(row) for row in source[:]] == list(range(21))
    assert len(server.seen) == 23  # Only the first of each kind is asked for twice.
    for body, encoding in ((gzip.compress(b"a"), "gzip, odd"), (b"no gzip", "gzip")):
        with pytest.raises(fr.DataError, match="Content-Encoding cannot be undone"):
            fetch(server.add("a", None, *encoded(body, encoding)))


def test_a_data_url_gives_the_bytes_that_it_holds():
    rng = np.random.default_rng(0)
    contents = [rng.bytes(size) for size in [*range(7), 100_000]]
    forms = [
        lambda content: "data:image/png;base64," + base64.b64encode(content).decode(),
        lambda content: " DATA:;BASE64," + base64.encodebytes(content).decode().replace("=", ""),
        lambda content: "data:text/plain;a=b;base64," + quote(base64.b64encode(content), ""),
        lambda content: "data:," + quote(content),
    ]
    urls = [form(content) for form, content in itertools.product(forms, contents)]
    assert fr.files(urls, fr.Record())[:].tolist() == contents * len(forms)
    assert fr.files(urls[-1], fr.Record())[:].tolist() == contents[-1:]
    for url, message in {
        "data:image/png;base64," + "A" * 9001: r"base64,\.\.\. \(row 0\): .* malformed",
        "data:image/png;base64,A*AA": "malformed",
        "data:image/png": "malformed",
        "data:," + "A" * 9001: "over the limit",
    }.items():
        with pytest.raises(fr.DataError, match=message) as raised:
            fetch(url, max_bytes=9000)
        assert len(str(raised.value)) < 200


def test_a_plan_of_version_2_with_every_option_for_urls_is_read():
    reader = fr._native.Reader((FIXTURES / "v2-urls.plan").read_bytes(), [])
    assert reader.gather(np.arange(2, dtype=np.uint64), 0, 1)[0].tolist() == [b"a", b"b"]


@pytest.mark.parametrize("utf8_mode", ["0", "1"])
def test_a_url_that_is_not_ascii_is_read_under_the_c_locale(server, utf8_mode):
    server.add("é", b"content")  # The server is also the proxy, so no name is looked up.
    code = r"print(fr.files(['http://b\xfccher.localhost/\xe9'], fr.Record())[0])"
    settings = {"LC_ALL": "C", "PYTHONUTF8": utf8_mode, "http_proxy": server.url, "no_proxy": ""}
    assert run_python(code, **settings).stdout == "b'content'\n"
    assert server.seen[0].headers["Host"] == "bücher.localhost".encode("idna").decode()


def test_a_header_may_be_empty(server):
    fetch(server.add("a", b""), headers={"X-Empty": "", "X-Blank": " ", "User-Agent": ""})
    assert [server.seen[0].headers[name] for name in ("X-Empty", "X-Blank", "User-Agent")] == [
        ""
    ] * 3


def test_white_space_around_the_url_of_a_tfrecord_file_is_dropped(server, tmp_path):
    url = server.add("a", Path(numbered(tmp_path, [3])[0]).read_bytes())
    assert fr.count([f"\ufeff{url}\r\n", f" {url} "]) == 6
