"""Passwords, tokens and one account's replies stay where they belong."""

import contextlib
import inspect
import os
import pickle
import random
import traceback
import zlib
from pathlib import Path

import pytest
import tensorflow as tf
from processes import NO_KERAS, run_python
from servers import status
from support import FIXTURES, N, numbered, rows_of

import fastread as fr
from fastread._base.redaction import redacted, redacted_text

TOKEN = {"Authorization": "Bearer hush"}


def tokens_at(server):
    return [seen.headers["Authorization"] for seen in server.seen]


def test_a_token_for_urls_on_several_hosts_needs_its_hosts_named(server, other):
    urls = [server.add("a", b"a"), other.add("b", b"b")]
    for make in (fr.files, fr.tfrecords):
        with pytest.raises(ValueError, match=rf"header_hosts=\['127.0.0.1:{server.server_port}'\]"):
            make(urls, fr.Record(), http=fr.Http(headers=TOKEN))
    assert not server.seen
    for hosts, at_other in (
        ([server.url], None),
        (["*"], "Bearer hush"),
        (["127.0.0.1"], "Bearer hush"),
    ):
        fr.files(urls, fr.Record(), http=fr.Http(headers=TOKEN, header_hosts=hosts))[:]
        assert (tokens_at(server)[-1], tokens_at(other)[-1]) == ("Bearer hush", at_other)
    crawler = fr.Http(headers={"User-Agent": "mine", "Referer": "page"})
    assert fr.files(urls, fr.Record(), http=crawler)[:].tolist() == [b"a", b"b"]


def test_after_a_redirect_only_a_host_that_is_named_gets_the_token(server, other):
    def tokens_after_redirect(hosts):
        url = server.add("a", b"", status(302, Location=other.add("b", b"b")))
        fr.files([url], fr.Record(), http=fr.Http(headers=TOKEN, header_hosts=hosts))[0]
        return tokens_at(other)[-1]

    assert tokens_after_redirect(["*"]) is tokens_after_redirect([server.url]) is None
    assert tokens_after_redirect([other.url]) == "Bearer hush"


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://a.example.test/x", True),
        ("HTTPS://me@A.B.Example.Test:8443/x", True),
        ("http://a.example.test/x", False),  # The user's URL had TLS.
        ("https://example.test/x", False),
        ("https://anexample.test/x", False),
        ("https://other.test/.example.test", False),
        ("https://other.test?.example.test", False),
        ("https://a.example.test@other.test/", False),
    ],
)
def test_a_wildcard_names_the_hosts_below_its_domain(url, trusted):
    given = (["*.example.test"], "https://first.test/", False, url)
    assert fr._native.may_see_secret_headers(*given) == trusted


def test_a_pickle_of_version_1_with_a_header_for_two_hosts_opens():
    source = pickle.loads((FIXTURES / "v1-urls.pickle").read_bytes())["two_hosts"]
    assert len(pickle.loads(pickle.dumps(source))) == 2


def saved_bytes(loader, folder):
    """Saves a model that reads the loader, and returns its graph with any plan uncompressed."""
    module = tf.Module()
    module.first = tf.function(lambda: next(iter(fr.tf.dataset(loader))), [], autograph=False)
    tf.saved_model.save(module, str(folder))
    graph = (folder / "saved_model.pb").read_bytes()
    texts = [graph]
    for start in (at for at in range(len(graph)) if graph[at : at + 2] == b"\x78\x01"):
        with contextlib.suppress(zlib.error):
            texts.append(zlib.decompressobj().decompress(graph[start:]))
    return b"".join(texts)


def test_a_graph_reads_secret_urls_in_this_process_and_holds_none(server, tmp_path):
    url = server.add("a", Path(numbered(tmp_path, [3])[0]).read_bytes())
    with_password, signed = url.replace("://", "://me:hush@"), f"{url}?X-Amz-Signature=hush"
    sources = {
        "records": fr.tfrecords(with_password, N),
        "view": fr.tfrecords(signed, N).take([0, 1]),
        "concat": fr.concat(fr.tfrecords(url, N).take([0]), fr.tfrecords(signed, N).take([1])),
        "files": fr.files([f"{url}?api_key=hush"] * 2, fr.Index()),
        "exported": fr.tfrecords(signed, N, http=fr.Http(export_urls=True)),
        "open": fr.tfrecords(f"{url}?page=2", N),
    }
    for name, source in sources.items():
        graph = saved_bytes(fr.Loader(source, 2), tmp_path / name)
        assert (b"hush" in graph) == (name == "exported")
        # The loader is gone by now, so the ops build their own from the graph.
        assert rows_of([tf.saved_model.load(tmp_path / name).first()]) == [0, 1]
    code = """
        fr.tf.library_path()
        import tensorflow as tf
        for folder in sys.argv[1:]:
            try:
                print(tf.saved_model.load(folder).first().numpy())
            except tf.errors.InvalidArgumentError as error:
                print("export_urls=True" in error.message)
    """
    folders = (tmp_path / name for name in ("view", "exported", "open"))
    assert run_python(code, *folders, **NO_KERAS).stdout == "True\n[0 1]\n[0 1]\n"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("https://me:p@ss?@host.test:1/a@b?key=1#x", "https://host.test:1/a@b?..."),
        ("https://me:pa/ss@host.test/logo@2x.png", "https://host.test/logo@2x.png"),
        ("https://me:12/ss@host.test/a", "https://host.test/a"),
        ("https://me:p@s/s@host.test/a", "https://host.test/a"),
        ("https://me:pass@host/a", "https://host/a"),
        ("https://me:cut", "https://..."),
        ("http://host?mail=a@b&t=1", "http://host?..."),
        ("http://host:9000/train@64", "http://host:9000/train@64"),
        ("http://[::1]:80/a;jsessionid=1", "http://[::1]:80/a?..."),
        ("s3://KEY:SE/CRET@bucket/a?b", "s3://bucket/a?b"),
        ("s3://bucket/a?X-Amz-Signature=1", "s3://bucket/a?..."),
        ("/home/https:/me:pass@host.test/a?b", "/home/https:/host.test/a?..."),
        (
            "a,http://me:1x@a.test/b,http://me:2x@c.test/d?e",
            "a,http://a.test/b,http://c.test/d?...",
        ),
        ("host.test/a?size=1&access_token=1", "host.test/a?..."),
        ("/home/me:pass@host/a?u=http://b", "/home/host/a?u=http://b"),
        ("data:image/png;base64,AAAA", "data:image/png;base64,..."),
        *((path, path) for path in ("folder/a@b?c", "12:30@cam.jpg", "//a/b#1", "a?w=1", "\ud800")),
    ],
)
def test_a_name_is_shown_without_its_secrets_and_otherwise_whole(name, shown):
    assert redacted(name) == redacted(shown) == shown
    assert redacted_text(f"it's not {name!r}: why") == f"it's not {shown!r}: why"
    assert redacted_text(f"{name}: why") == f"{shown}: why"


def test_no_password_of_any_characters_is_shown():
    rng = random.Random(0)
    for _ in range(3000):
        noise = ["".join(rng.choices("@/?#:%&=;,'\" \\1a", k=rng.randrange(3))) for _ in range(3)]
        url = f"https://me:{noise[0]}hush{noise[1]}hush{noise[2]}@host.test/a"
        assert "hush" not in redacted(url) + redacted_text(f"no file [{url!r}]; check it"), url


def test_a_file_that_is_named_like_a_url_is_named_in_full(tmp_path):
    (tmp_path / "a.jpg?key=1").write_bytes(b"text")
    with pytest.raises(fr.DataError, match=r"a\.jpg\?key=1 ") as raised:
        fr.files([tmp_path / "a.jpg?key=1"], fr.Image())[0]
    assert raised.value.path == str(tmp_path / "a.jpg?key=1")


def untidy(server):
    url = server.add("gone").replace("://", "://me:hush@") + "?sig=hush"
    forms = [url, f" {url}\n", f'"{url}"', f"<{url}>", url.replace("http", "HTTP"), f"x,{url}"]
    forms += [url.removeprefix("http://"), url.removeprefix("http:"), url.replace("://", "//", 1)]
    forms += [
        url.replace("http", "git+http"),
        url.replace("http", "s3"),
        url.replace(":hu", ":/,hu"),
    ]
    return [*forms, Path(url), url.encode()]


def shown_by(function, *args, **options):
    try:
        result = function(*args, **options)
        return repr(result[0] if isinstance(result, fr.Source) else None)
    except Exception as error:
        chain = traceback.format_exception(error.with_traceback(None))
        return f"{chain} {error!r} {vars(error)}"


def test_no_error_shows_the_secrets_of_an_untidy_url(server, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    # In one form the user's name reads as a host. With a proxy, that name is never looked up.
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for url in untidy(server):
        for paths in (url, [url]):
            assert "hush" not in shown_by(fr.files, paths, fr.Record()), url
            assert "hush" not in shown_by(fr.tfrecords, paths, N), url
        assert "hush" not in repr(fr.Loader(fr.files([url], fr.Record()), 1))
        assert "hush" not in shown_by(fr.tf.read_url, os.fsdecode(url), allow_private=True)
        for arguments in (["inspect"], ["preview"], ["pack", "out"], ["head", "a", "-n"], ["x"]):
            shown = command(*arguments, os.fsdecode(url), status=2)
            assert "hush" not in shown.out + shown.err, (url, arguments)


def test_no_error_shows_a_url_that_is_given_in_the_wrong_place(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = untidy(server)[0]
    source = fr.files(["a"], fr.Record())
    usual = {"paths": ["a"], "features": N, "source": source, "batch_size": 1, "root": "a"}
    usual |= {"image": fr.Image(), "path": "no/a", "loader": fr.Loader(source, 1), "dtype": "uint8"}
    public = [getattr(fr, name) for name in fr.__all__]
    public += [fr.zip, fr.tf.dataset, fr.torch.dataset, fr.keras.dataset, source.take]
    made_for_users = (fr.DataError, fr.DataWarning, fr.Source, fr.ImageFolder, fr.GpuArray)
    for function in (each for each in public if callable(each) and each not in made_for_users):
        names = inspect.signature(function).parameters
        for name in names:
            for value in (url, Path(url)):
                options = {**{key: usual[key] for key in names if key in usual}, name: value}
                assert "hush" not in shown_by(function, **options), (function, name)
    assert not os.listdir()


def test_a_header_that_is_not_utf8_is_sent_or_refused_and_shows_no_other(server):
    http = fr.Http(headers={**TOKEN, "X-User": "Jos\udce9"})
    fr.files([server.add("a", b"a")], fr.Record(), http=http)[0]
    assert server.seen[0].headers["X-User"] == "José"  # The server reads Latin-1.
    for mistake in ({"headers": {**TOKEN, "X-User": "hush\ud800"}}, {"timeout": TOKEN}):
        shown = shown_by(fr.Http, **mistake)
        assert ("Error" in shown, "hush" in shown) == (True, False)


@pytest.mark.parametrize("header", ["Authorization", "Accept-Language"])
def test_the_caches_give_each_account_its_own_replies(server, tmp_path, header):
    for who, rows in (("a", [b"1" * 100, b"1" * 116]), ("b", [b"1" * 100, b"2" * 50, b"2" * 50])):
        with fr.Writer(tmp_path / who) as writer:
            for row in rows:
                writer.write(row)

    def serve(handler):  # The two files have one size, start and date.
        if handler.headers[header] is None:
            return handler.reply(401)
        server.files["/x"] = (tmp_path / handler.headers[header]).read_bytes()
        return handler.serve(version={"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"})

    server.default, url = serve, server.add("x")
    for _ in range(2):
        server.seen.clear()
        for who, count in (("a", 2), ("b", 3)):
            http = fr.Http(headers={header: who}, cache=tmp_path / "kept")
            assert fr.files([url], fr.Record(), http=http)[0] == (tmp_path / who).read_bytes()
            assert len(fr.tfrecords(url, fr.Record(), http=http)[:]) == count
    assert [seen.headers["Range"] for seen in server.seen] == ["bytes=0-63"] * 2
    with pytest.raises(fr.DataError, match="401"):
        fr.files([url], fr.Record(), http=fr.Http(cache=tmp_path / "kept"))[0]
