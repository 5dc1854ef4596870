"""fr.files on URLs."""

import gzip
import shutil
import socket
import threading
import time

import numpy as np
import pytest
from pictures import encoded, picture, upright
from processes import engine_threads, eventually, no_engine_threads, run_python
from servers import Handler, fetch, status
from support import FIXTURES

import fastread as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastread.DataWarning")


def numbered(server, count, size=0):
    return [server.add(str(n), b"%d" % n + b" " * size) for n in range(count)]


def read(loader):
    return [int(content) for batch in loader for content in batch]


def test_images_come_in_the_order_and_with_the_crops_of_local_files(nginx):
    paths = [nginx.www / f"café {n}.jpg" for n in range(50)]
    for n, path in enumerate(paths):
        path.write_bytes(encoded(picture(seed=n), "JPEG"))
    # As read from a file that Windows saved, with a local path among them.
    urls = [f"{nginx.http}/{path.name}\r\n" for path in paths]
    urls[0], urls[7] = "\ufeff" + urls[0], paths[7]
    features = {"image": fr.Image(16, crop="random")}
    ours, theirs = (
        fr.Loader(fr.files(names, features, columns={"n": range(50)}), 8, shuffle=True)
        for names in (urls, paths)
    )
    for batches in (fr.tf.dataset(ours), ours, ours):
        theirs.set_epoch(ours.epoch)
        for batch, expected in zip(batches, theirs, strict=True):
            np.testing.assert_equal({key: np.array(batch[key]) for key in batch}, expected)
    whole = fr.files(urls, fr.Image())[3]
    assert (whole == upright(paths[3].read_bytes())).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_tls_requests_of_a_thread_share_one_http2_connection(nginx, monkeypatch, threads):
    monkeypatch.setenv("FASTREAD_HTTP_THREADS", str(threads))
    for n in range(60):
        (nginx.www / str(n)).write_text(str(n))
    source = fr.files([f"{nginx.https}/{n}" for n in range(60)], fr.Record())
    assert read(fr.Loader(source, 7)) == list(range(60))
    assert len({line[0] for line in nginx.log(60)}) <= threads
    assert {line[1] for line in nginx.log(60)} == {"HTTP/2.0"}


def test_a_certificate_is_refused_unless_its_issuer_and_name_are_right(nginx, monkeypatch):
    (nginx.www / "a").write_text("text")
    with pytest.raises(fr.DataError, match="certificate could not be verified"):
        fetch(nginx.https.replace("127.0.0.1", "localhost") + "/a")
    for name in ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(fr.DataError, match=r"could not be verified .* CURL_CA_BUNDLE"):
        fetch(f"{nginx.https}/a")
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.certificate))
    assert fetch(f"{nginx.https}/a") == b"text"


def test_redirects_are_followed_and_gzip_encoding_is_undone(nginx):
    (nginx.www / "a").write_text("text" * 1000)
    assert fetch(f"{nginx.http}/moved/gzip/a") == b"text" * 1000
    moved, sent = nginx.log(2)
    assert (moved[2], int(sent[3]) < 100) == ("301", True)


def test_connections_are_used_again_and_an_epoch_asks_for_each_url_once(server):
    loader = fr.Loader(fr.files(numbered(server, 200), fr.Record(), http=fr.Http(4)), 16)
    assert read(loader) == list(range(200))
    loader.close()
    assert len(server.seen) == 200
    assert len({seen.port for seen in server.seen}) <= 4


@pytest.mark.parametrize(("options", "most"), [({}, 240), ({"host_connections": 5}, 5)])
def test_hundreds_are_in_flight_unless_the_host_is_limited(server, other, options, most):
    server.default = Handler.stall
    urls = [*numbered(server, 240), other.add("last", b"240")]
    loader = fr.Loader(fr.files(urls, fr.Record(), http=fr.Http(**options)), 8, threads=1)
    rows = []
    reader = threading.Thread(target=lambda: rows.extend(read(loader)))
    reader.start()
    assert eventually(lambda: other.seen and len(server.seen) >= most)
    assert len(server.seen) == most
    server.released.set()
    reader.join()
    assert rows == list(range(241))
    assert loader.stats()["stage_seconds"]["download"] > 0


@pytest.mark.parametrize("limit", ["connections", "host_connections"])
def test_several_threads_together_reach_a_limit_and_keep_to_it(server, monkeypatch, limit):
    monkeypatch.setenv("FASTREAD_HTTP_THREADS", "3")
    server.default = Handler.stall
    source = fr.files(numbered(server, 200), fr.Record(), http=fr.Http(**{limit: 50}))
    rows = []
    reader = threading.Thread(target=lambda: rows.extend(read(fr.Loader(source, 8))))
    reader.start()
    assert eventually(lambda: len(server.seen) >= 50)
    time.sleep(0.2)
    assert len(server.seen) == 50
    assert len(engine_threads(["http"])) >= 3
    server.released.set()
    reader.join()
    assert rows == list(range(200))


@pytest.mark.parametrize(("buffer", "ahead"), [(2**28, range(400, 401)), (2**20, range(30, 53))])
def test_one_slow_reply_holds_the_rest_up_only_at_the_memory_bound(server, buffer, ahead):
    urls = numbered(server, 400, 20_000)
    server.faults["/1"] = [Handler.stall]
    loader = fr.Loader(fr.files(urls, fr.Record(), http=fr.Http(4, buffer_bytes=buffer)), 4)
    rows = []
    reader = threading.Thread(target=lambda: rows.extend(read(loader)))
    reader.start()
    assert eventually(lambda: len(server.seen) >= ahead.start)
    time.sleep(0.3)
    assert len(server.seen) in ahead
    server.released.set()
    reader.join()
    assert rows == list(range(400))


def test_a_batch_larger_than_the_memory_bound_still_comes(server):
    urls = numbered(server, 40, 300_000)
    for name in ("/2", "/21"):
        server.faults[name] = [status(503)]
    source = fr.files(urls, fr.Record(), http=fr.Http(3, buffer_bytes=1000))
    assert read(fr.Loader(source, 10)) == list(range(40))


@pytest.mark.parametrize(
    "fault",
    [Handler.reset, lambda handler: handler.serve(cut=3), status(429), status(500), status(503)],
)
def test_transient_faults_are_retried_as_often_as_allowed(server, fault):
    assert fetch(server.add("a", b"content", fault), retries=1) == b"content"
    with pytest.raises(fr.DataError, match=r"/b .*: after 2 tries"):
        fetch(server.add("b", b"content", *[fault] * 5), retries=1)
    assert len(server.requests("b")) == 2


def test_retry_after_is_obeyed_unless_it_is_past_the_timeout(server):
    start = time.monotonic()
    assert fetch(server.add("a", b"content", status(429, Retry_After=1))) == b"content"
    assert time.monotonic() - start >= 1
    with pytest.raises(fr.DataError, match="answered 429"):
        fetch(server.add("b", b"content", status(429, Retry_After=3600)))


@pytest.mark.parametrize("code", [400, 403, 404, 410])
def test_permanent_faults_are_never_retried(server, code):
    with pytest.raises(fr.DataError, match=f"answered {code}"):
        fetch(server.add("a", b"content", status(code)))
    assert len(server.seen) == 1


BOMB = gzip.compress(bytes(10**7))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Handler.stall, "took over 0.5 seconds"),
        (lambda handler: handler.endless(b"x", 0.01), "took over 0.5 seconds"),
        (Handler.endless, "over the limit of 100000 bytes"),
        (lambda handler: handler.reply(200, bytes(100_001)), "has 100001 bytes"),
        (lambda handler: handler.reply(200, BOMB, {"Content-Encoding": "gzip"}), "over the limit"),
        (status(302, Location="/a"), "redirects over 10 times"),
    ],
)
def test_time_size_and_redirects_are_capped(server, fault, message):
    with pytest.raises(fr.DataError, match=message):
        fetch(server.add("a", b"", *[fault] * 20), timeout=0.5, max_bytes=100_000)


def test_nothing_but_http_is_fetched(server, other, tmp_path):
    (tmp_path / "private").write_text("private")
    for target in (f"file://{tmp_path}/private", other.url.replace("http", "ftp")):
        for url in (target, server.add("a", b"", status(302, Location=target))):
            with pytest.raises(fr.DataError, match="only http and https"):
                fetch(url)
    assert not other.seen


def test_credentials_follow_a_redirect_within_their_host_only(server, other):
    home = server.add("home", b"content")
    away = other.add("away", b"", status(307, Location=home))
    server.add("b", b"", status(302, Location=away))
    start = server.add("a", b"", status(302, Location="/b")).replace("://", "://user:word@")
    assert fetch(start, headers={"X-Key": "key", "User-Agent": "mine"}) == b"content"
    sent = [
        (seen.headers["X-Key"], "Authorization" in seen.headers, seen.headers["User-Agent"])
        for seen in (*server.seen[:2], *other.seen, server.seen[2])
    ]
    assert sent == [("key", True, "mine")] * 2 + [(None, False, "mine")] * 2


def test_a_host_that_redirects_to_itself_does_not_gain_the_credentials_of_another(server, other):
    other.add("last", b"content")
    away = other.add("away", b"", status(302, Location="/last"))
    start = server.add("a", b"", status(302, Location=away))
    assert fetch(start, headers={"X-Key": "key"}) == b"content"
    assert [seen.headers["X-Key"] for seen in (*server.seen, *other.seen)] == ["key", None, None]


def test_the_proxy_variables_are_obeyed(server, other):
    other.add("a", b"from the proxy")
    url = server.add("a", b"direct")
    code = "print(fr.files([sys.argv[1]], fr.Record())[0].decode())"
    assert run_python(code, url, http_proxy=other.url, no_proxy="").stdout == "from the proxy\n"
    assert run_python(code, url, http_proxy=other.url, no_proxy="127.0.0.1").stdout == "direct\n"


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_dead_links_blank_entries_and_error_pages_are_bad_rows(server, on_error):
    good = server.add("good", encoded(picture(), "PNG"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bad = {
            server.add("gone"): "answered 404",
            server.add("page", b"<!DOCTYPE html>"): "is HTML",
            f"http://127.0.0.1:{deaf.getsockname()[1]}/a": "connect",
            "http://": "not a well-formed URL",
            **dict.fromkeys(["", " ", None, float("nan")], "blank"),
        }
        source = fr.files([*bad, good], fr.Image(8), http=fr.Http(retries=0))
        loader = fr.Loader(source, 3, on_error=on_error, max_errors=None)
        assert sum(map(len, loader)) == (1 if on_error == "skip" else 9)
    for row, (error, message) in enumerate(zip(loader.errors, bad.values(), strict=True)):
        assert (error.index, message in str(error)) == (row, True), error
    if on_error == "skip":
        assert len(server.requests("page")) == 1


def test_errors_reprs_and_graphs_show_no_secret(server):
    url = server.add("gone").replace("://", "://me:SECRET@") + "?token=SECRET#SECRET"
    http = fr.Http(headers={"Authorization": "Bearer HIDDEN"})
    source = fr.files([url], fr.Record(), http=http)
    loader = fr.Loader(source, 1, on_error="skip", max_errors=None)
    with pytest.warns(fr.DataWarning) as warned:
        list(loader)
    (error,) = loader.errors
    assert error.path == f"{server.url}/gone?..."
    with pytest.raises(fr.DataError) as raised:
        len(fr.tfrecords(url, fr.Record(), http=http))
    with pytest.raises(ValueError, match="one line") as refused:
        fr.Http(headers={"Authorization": "HIDDEN\n"})
    shown = f"{error} {warned[0].message} {source} {http} {raised.value} {refused.value}"
    assert "SECRET" not in shown
    assert "HIDDEN" not in shown
    assert b"HIDDEN" not in fr._plan.encode_plan(loader._plan)
    assert server.seen[0].headers["Authorization"] == "Bearer HIDDEN"


def test_with_a_cache_later_epochs_and_runs_need_no_network(server, tmp_path):
    urls, http = numbered(server, 30), fr.Http(cache=tmp_path / "kept")
    loader = fr.Loader(fr.files(urls, fr.Record(), http=http), 4, epochs=2)
    assert read(loader) == list(range(30)) * 2
    assert len(server.seen) == 30
    cut, flipped, *rest = (tmp_path / "kept").glob("*/*")
    assert len(rest) == 28
    cut.write_bytes(b"")
    flipped.write_bytes(b"x" + flipped.read_bytes()[1:])
    assert read(fr.Loader(fr.files(urls, fr.Record(), http=http), 4)) == list(range(30))
    assert len(server.seen) == 32


def test_an_error_page_is_not_cached(server, tmp_path):
    url = server.add("a", encoded(picture(), "PNG"), status(200))
    source = fr.files([url], fr.Image(8), http=fr.Http(cache=tmp_path))
    with pytest.raises(fr.DataError, match="is HTML"):
        source[0]
    assert source[0].shape == (8, 8, 3)


def test_a_cache_of_version_1_is_read(tmp_path):
    http = fr.Http(cache=shutil.copytree(FIXTURES / "v1-downloads", tmp_path / "kept"))
    assert fr.files(["none://fixture/a?b"], fr.Record(), http=http)[0] == b"version 1"


def test_closing_stops_the_threads_though_replies_are_awaited(server):
    urls = numbered(server, 20)
    server.faults["/5"] = [Handler.stall]
    assert eventually(no_engine_threads)
    before = engine_threads(["http"])
    with fr.Loader(fr.files(urls, fr.Record()), 4) as loader:
        batches = iter(loader)
        next(batches)
        assert engine_threads(["http"]) > before
    assert eventually(lambda: engine_threads(["http", "work", "feed"]) == before)


def test_ctrl_c_ends_a_stalled_read_and_a_forked_child_can_download(server):
    code = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore SIGINT.
        loader = fr.Loader(fr.files(sys.argv[1:2], fr.Record()), 1, epochs=None)
        batches = iter(loader)
        next(batches)
        if os.fork() == 0:
            os._exit(int(next(iter(loader))[0]))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            list(fr.Loader(fr.files(sys.argv[2:], fr.Record()), 1))
        except KeyboardInterrupt:
            print("stopped")
    """
    urls = server.add("a", b"7"), server.add("b", b"", Handler.stall)
    assert run_python(code, *urls).stdout == "7\nstopped\n"


@pytest.mark.parametrize(
    "options", [{"connections": 0}, {"timeout": 0}, {"retries": -1}, {"headers": {"a: b": "c"}}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="must be"):
        fr.Http(**options)


def test_libcurl_is_loaded_only_for_a_url(server):
    code = """
        for path in sys.argv[1:]:
            fr.files([path], fr.Record())[0]
            print("libcurl" in open("/proc/self/maps").read())
    """
    assert run_python(code, __file__, server.add("a", b"x")).stdout == "False\nTrue\n"


def test_a_concat_downloads_each_list_with_its_own_options(server, other, tmp_path):
    (tmp_path / "local").write_bytes(b"3")
    source = fr.concat(
        fr.files(numbered(server, 3), fr.Record(), http=fr.Http(headers={"X-List": "first"})),
        fr.files([tmp_path / "local"], fr.Record()),
        fr.files([other.add(str(n), b"%d" % n) for n in (4, 5)], fr.Bytes()),
    )
    assert sorted(read(fr.Loader(source, 4, shuffle=True))) == list(range(6))
    assert [seen.headers.get("X-List") for seen in server.seen] == ["first"] * 3
    assert [seen.headers.get("X-List") for seen in other.seen] == [None] * 2
