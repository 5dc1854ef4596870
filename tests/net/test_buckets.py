"""s3:// against moto and a server that checks signatures, and gs:// against a stand-in."""

import json
import logging
import os
import sys
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from moto.server import ThreadedMotoServer
from processes import eventually, run_python
from servers import s3_error, status
from support import N, numbered, rows_of

import fastread as fr

NAMES = [f"data/train-0000{n}-of-00005" for n in range(5)] + ["data/more/é +%41&=?#.rec", "x[1]"]
LITTER = ["data/_SUCCESS", "data/train-00000-of-00005.json", "data/"]
SPELLINGS = {
    "data/train-*": range(5),
    "data": range(5),
    "data/": range(5),
    "data/train@5": range(5),
    "data/**": [5, 0, 1, 2, 3, 4],
    "*/*/*.rec": [5],
    "data/train-0000[13]*": [1, 3],
    NAMES[5]: [5],
    "x[1]": [6],
    f"{NAMES[4]}, BUCKET/{NAMES[0]}": [4, 0],
}


@pytest.fixture(autouse=True)
def _no_credentials(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_")) and name != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    yield
    fr._net.renewal._renewals.clear()


@pytest.fixture
def contents(tmp_path):
    """File n holds rows 3n to 3n + 2."""
    files = [Path(path).read_bytes() for path in numbered(tmp_path, [3] * len(NAMES))]
    return {**dict(zip(NAMES, files, strict=True)), **dict.fromkeys(LITTER, b"")}


def files_read(paths, **options):
    return [n // 3 for n in rows_of(fr.Loader(fr.tfrecords(paths, N, **options), 4))[::3]]


@pytest.fixture
def moto(monkeypatch, contents):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
    client = boto3.Session(region_name="us-east-1", **keys).client("s3")
    for bucket, access in (("private", "private"), ("public", "public-read")):
        client.create_bucket(Bucket=bucket, ACL=access)
        for name, content in contents.items():
            client.put_object(Bucket=bucket, Key=name, Body=content, ACL=access)
    assert client.list_objects_v2(Bucket="private")["IsTruncated"]
    yield
    server.stop()


def test_every_spelling_of_paths_works_on_s3_with_paged_listings(moto, monkeypatch, contents):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    for spelling, files in SPELLINGS.items():
        assert files_read(f"BUCKET/{spelling}".replace("BUCKET", "s3://private")) == list(files)
    assert fr.files([f"s3://private/{NAMES[5]}"], fr.Record())[0] == contents[NAMES[5]]
    with pytest.raises(FileNotFoundError, match=r"no data file matches 's3://private/no\*'"):
        files_read("s3://private/no*")
    with pytest.raises(FileNotFoundError, match="there is no s3://absent"):
        files_read("s3://absent/*")
    with pytest.raises(fr.DataError, match=r"s3://private/data/train-00000-of-00006: .* 404"):
        files_read("s3://private/data/train@6")
    with pytest.raises(ValueError, match="names over 1,000,000 shards"):
        files_read("s3://private/data/train@1000000000000")


def test_the_command_takes_a_folder_with_no_slash_among_several_arguments(moto, command):
    report = command("inspect", "s3://public/data", "s3://public/data/more", "--json").json
    assert [file["path"] for file in report["files"]] == [f"s3://public/{n}" for n in NAMES[:6]]


def test_a_doubtful_set_of_files_in_a_bucket_is_refused(moto):
    client = boto3.client(
        "s3", "us-east-1", aws_access_key_id="key", aws_secret_access_key="secret"
    )
    for name in ("a/x-0-of-2", "b/train", "b/val", "c/x.rec", "c/d/x.rec", "c/_temporary/x.rec"):
        client.put_object(Bucket="public", Key=name, Body=b"", ACL="public-read")
    for spelling, message in {"a/x*": "x-1-of-2", "b": "splits", "c/": "c/d/x.rec"}.items():
        with pytest.raises(ValueError, match=message):
            fr.tfrecords(f"s3://public/{spelling}", N)
    assert len(fr.tfrecords("s3://public/c/**", N).paths) == 2


def test_with_no_credentials_a_public_bucket_is_read_and_a_private_one_refuses(moto):
    assert files_read("s3://public/data/train-*") == list(range(5))
    with pytest.raises(fr.DataError, match="403; check the credentials"):
        files_read([f"s3://private/{NAMES[0]}"])


def signed_by(handler, secret):
    """The key that signed the request, if botocore comes to the same signature."""
    header = handler.headers["Authorization"] or "Credential=/,SignedHeaders=host,Signature="
    scope, names, signature = (part.split("=")[1] for part in header.split(","))
    headers = {name: handler.headers[name] for name in names.split(";")}
    request = AWSRequest(handler.command, handler.server.url + handler.path, headers)
    request.context["timestamp"] = handler.headers["X-Amz-Date"] or ""
    signer = S3SigV4Auth(Credentials("", secret), "s3", "eu-north-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    covered = all(n.lower() in headers for n in handler.headers if n.lower().startswith("x-amz-"))
    return scope.split("/")[0] if covered and signer.signature(text, request) == signature else None


@pytest.fixture
def strict_s3(server, monkeypatch, contents):
    """An S3 server that accepts only `server.key` and its token, in the bucket's own region."""

    def serve(handler):
        token = handler.headers["X-Amz-Security-Token"]
        if signed_by(handler, "SECRET/+") == server.key and token == f"TOKEN-{server.key}":
            return handler.serve()
        if server.refusal and handler.command == "GET":
            return server.refusal(handler)
        return handler.reply(403, b"", {"x-amz-bucket-region": "eu-north-1"})

    server.default, server.key, server.refusal = serve, "KEY1", None
    server.add("bucket/é +%41&=#/../a", contents[NAMES[5]])
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return ["s3://bucket/é +%41&=#/../a"]


def test_s3_credentials_are_renewed_during_a_run_and_stay_out_of_the_plan(
    server, strict_s3, tmp_path
):
    def issue(key):
        secrets = {
            "AccessKeyId": key,
            "SecretAccessKey": "SECRET/+",
            "SessionToken": f"TOKEN-{key}",
        }
        soon = (datetime.now(timezone.utc) + timedelta(seconds=100)).isoformat()
        (tmp_path / "new").write_text(json.dumps({"Version": 1, **secrets, "Expiration": soon}))
        (tmp_path / "new").rename(tmp_path / "issued")
        server.key = key

    issue("KEY1")
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\ncredential_process = cat {tmp_path}/issued")
    source = fr.tfrecords(strict_s3, N)
    assert source[0] == 15
    issue("KEY2")
    assert eventually(lambda: is_readable(source))
    plan = fr._plan.encode_plan(source._plan)
    assert [word for word in (b"KEY", b"SECRET", b"TOKEN") if word in plan] == []


def is_readable(source):
    try:
        return source[1] == 16
    except fr.DataError:
        return False


def test_a_graph_in_another_process_takes_s3_credentials_from_its_environment(
    strict_s3, keys, tmp_path
):
    (source,) = fr.tfrecords(strict_s3, N)._plan["source"]
    (tmp_path / "plan").write_bytes(fr._plan.encode_plan(source))
    code = "print(fr._native.Source(open(sys.argv[1], 'rb').read(), []).rows())"
    assert run_python(code, tmp_path / "plan").stdout == "3\n"
    result = run_python(code, tmp_path / "plan", check=False, AWS_ACCESS_KEY_ID="")
    assert "not stored in graphs" in result.stderr


@pytest.fixture
def keys(monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "KEY1", "SECRET_ACCESS_KEY": "SECRET/+"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "TOKEN-KEY1")


# `make test-s3` names an old and a new libcurl.
@pytest.mark.parametrize("libcurl", os.environ.get("FASTREAD_TEST_LIBCURLS", "").split(os.pathsep))
def test_requests_are_signed_with_any_libcurl_and_any_headers(server, strict_s3, keys, libcurl):
    code = """
        headers = {"X-Amz-Meta-A": " a   b ", "x-amz-meta-b": "", "Authorization": "other"}
        print(fr.tfrecords(sys.argv[1:2], fr.Int64(key="n"), http=fr.Http(headers=headers))[0])
        print(sys.argv[2] + "/libcurl" in open("/proc/self/maps").read())
    """
    assert run_python(code, *strict_s3, libcurl, LD_LIBRARY_PATH=libcurl).stdout == "15\nTrue\n"


def test_a_redirect_within_the_endpoint_is_signed_with_its_query(server, strict_s3, keys):
    server.add("bucket/b", b"content")
    server.add("bucket/a", b"", status(307, Location="/bucket/b?z=1&a-b=%2F&a"))
    assert fr.files(["s3://bucket/a"], fr.Record())[0] == b"content"


def test_two_accounts_in_one_process_keep_their_own_keys_and_cache_entries(
    server, strict_s3, keys, monkeypatch, tmp_path
):
    http = fr.Http(cache=tmp_path / "kept")
    allowed = fr.files(strict_s3, fr.Index(), http=http)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KEY2")
    others = [fr.files(strict_s3, fr.Record(), http=replace(http, anonymous=a)) for a in (0, 1)]
    assert allowed.with_features(fr.Record())[0]
    for source in others:
        with pytest.raises(fr.DataError, match="403"):
            source[0]


def test_an_expired_token_is_replaced_by_the_one_that_is_now_in_the_file(
    server, strict_s3, tmp_path
):
    def log_in(key):
        lines = [f"access_key_id={key}", "secret_access_key=SECRET/+", f"session_token=TOKEN-{key}"]
        (tmp_path / ".aws/credentials").write_text("\naws_".join(["[default]", *lines]))
        server.key = key

    (tmp_path / ".aws").mkdir()
    log_in("KEY1")
    server.refusal = s3_error(400, "ExpiredToken")
    source = fr.files(strict_s3, fr.Record())
    log_in("KEY2")
    assert source[0]
    server.key = "KEY3"
    with pytest.raises(fr.DataError, match=r"ExpiredToken: .* log in again"):
        next(iter(fr.Loader(source, 1, on_error="skip", max_errors=None)))


@pytest.mark.parametrize(
    ("code", "name", "cure"),
    [
        (404, "NoSuchKey", "nothing is there"),
        (403, "InvalidObjectState", "restore it"),
        (403, "RequestTimeTooSkewed", "clock"),
        (301, "PermanentRedirect", "AWS_REGION"),
        (400, "Unheard0f", "check the URL"),
    ],
)
def test_an_error_is_named_by_its_code_and_hides_the_rest_of_the_reply(
    server, strict_s3, code, name, cure
):
    source = fr.files(["s3://bucket/a"], fr.Record())
    server.default = s3_error(code, name)
    with pytest.raises(
        fr.DataError, match=f"{name}: the server answered {code}; .*{cure}"
    ) as raised:
        source[0]
    assert "TOKEN" not in str(raised.value)


def test_a_key_with_a_line_break_is_refused_without_being_shown(strict_s3, keys, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "TOKEN\n")
    with pytest.raises(
        ValueError, match=r"^the bucket's key or token holds a line break; remove it$"
    ):
        fr.files(strict_s3, fr.Record())


LISTING = b"<ListBucketResult><Contents><Key>a</Key></Contents></ListBucketResult>"


def test_a_listing_gets_the_headers_and_outlasts_throttling(server, other, strict_s3, keys):
    def paid(handler):
        if handler.headers["x-amz-request-payer"] and signed_by(handler, "SECRET/+"):
            return handler.reply(200, LISTING if "list-type" in handler.path else b"content")
        return s3_error(403, "AccessDenied")(handler)

    server.add("bucket", None, server.default, *[s3_error(503, "SlowDown")] * 4)
    server.default = paid
    headers = {"x-amz-request-payer": "requester", "X-Key": "key"}
    with pytest.raises(ValueError, match="several hosts"):
        fr.tfrecords(f"s3://bucket/*,{other.url}/a", N, http=fr.Http(headers=headers))
    assert not server.seen
    http = fr.Http(headers=headers, header_hosts=[other.url])
    assert fr.files("s3://bucket/*", fr.Record(), http=http)[:].tolist() == [b"content"]
    assert not any("X-Key" in seen.headers for seen in server.seen)
    with pytest.raises(PermissionError, match=r"AccessDenied.*x-amz-request-payer"):
        fr.files("s3://bucket/*", fr.Record())


@pytest.mark.parametrize("named_in", ["AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "config"])
def test_s3_trusts_the_authority_that_aws_or_curl_is_told_of(
    nginx, monkeypatch, tmp_path, named_in
):
    for name in ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", nginx.https)
    (nginx.www / "bucket").mkdir()
    (nginx.www / "bucket/a").write_text("content")
    with pytest.raises(ConnectionError, match="AWS_CA_BUNDLE"):
        fr.files(["s3://bucket/a"], fr.Record(), http=fr.Http(retries=0))
    if named_in == "config":
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws/config").write_text(f"[default]\nca_bundle = {nginx.certificate}")
    else:
        monkeypatch.setenv(named_in, str(nginx.certificate))
    assert fr.files(["s3://bucket/a"], fr.Record())[0] == b"content"


def test_spaces_that_end_a_name_are_part_of_it_if_there_is_such_an_object(moto):
    client = boto3.client("s3", "us-east-1", aws_access_key_id="k", aws_secret_access_key="s")
    for name in ("spaces/a", "spaces/a ", "spaces/b"):
        client.put_object(Bucket="public", Key=name, Body=name.encode(), ACL="public-read")
    listed = fr.files("s3://public/spaces/*", fr.Record())
    typed = fr.files(
        [f"s3://public/spaces/{name}" for name in ("a\r\n", "a \n", "b  ")], fr.Record()
    )
    assert listed[:].tolist() == typed[:].tolist() == [b"spaces/a", b"spaces/a ", b"spaces/b"]


def test_anonymous_sends_no_credentials(server, strict_s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KEY1")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "SECRET/+")
    with pytest.raises(fr.DataError, match="403"):
        files_read(strict_s3, http=fr.Http(anonymous=True))
    assert not any("Authorization" in seen.headers for seen in server.seen)


def test_without_botocore_the_extra_is_named(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[s3\]"):
        fr.tfrecords("s3://bucket/a", N)


@pytest.fixture
def gcs(server, monkeypatch, contents):
    """Lists as the JSON API does, two names a page. Requires `server.token`, if set."""

    def serve(handler):
        if handler.name == "/token":
            handler.rfile.read(int(handler.headers["Content-Length"]))
            reply = {"access_token": server.token, "expires_in": server.lifetime}
            return handler.reply(200, json.dumps(reply).encode())
        if handler.headers["Authorization"] != (server.token and f"Bearer {server.token}"):
            return handler.reply(401)
        if handler.name != "/storage/v1/b/bucket/o":
            return handler.serve()
        query = {key: value for key, (value,) in parse_qs(urlsplit(handler.path).query).items()}
        prefix, start = query.get("prefix", ""), int(query.get("pageToken", 0))
        names = [name for name in sorted(contents) if name.startswith(prefix)]
        names = [name for name in names if query.get("delimiter", "\0") not in name[len(prefix) :]]
        page = {"items": [{"name": name} for name in names[start : start + 2]]}
        if names[start + 2 :]:
            page["nextPageToken"] = str(start + 2)
        return handler.reply(200, json.dumps(page).encode())

    server.default, server.token, server.lifetime = serve, None, 100
    for name, content in contents.items():
        server.add(f"bucket/{name}", content)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)


def tfds_objects(contents):
    info = {"name": "set", "splits": [{"name": "a", "shardLengths": [3, 3]}]}
    shards = {f"set-a.tfrecord-0000{n}-of-00002": contents[NAMES[n]] for n in range(2)}
    files = {"dataset_info.json": json.dumps(info).encode(), **shards}
    return {f"tfds/set/1.0.0/{name}": content for name, content in files.items()}


def test_a_tfds_dataset_is_found_below_a_folder_on_s3(moto, contents):
    client = boto3.client(
        "s3", "us-east-1", aws_access_key_id="key", aws_secret_access_key="secret"
    )
    for name, content in tfds_objects(contents).items():
        client.put_object(Bucket="public", Key=name, Body=content, ACL="public-read")
    for folder in ("s3://public", "s3://public/tfds/set/", "s3://public/tfds/set/1.0.0"):
        assert fr.tfds(folder, "a[2:5]")[:]["n"].tolist() == [2, 3, 4]


def test_a_tfds_dataset_is_found_below_a_folder_on_gcs(gcs, server, contents):
    for name, content in tfds_objects(contents).items():
        contents[name] = content
        server.add(f"bucket/{name}", content)
    assert rows_of(fr.Loader(fr.tfds("gs://bucket/tfds", "a[2:5]", N), 2)) == [2, 3, 4]


def test_every_spelling_of_paths_works_on_gcs_with_paged_listings(gcs, server):
    for spelling, files in SPELLINGS.items():
        assert files_read(f"BUCKET/{spelling}".replace("BUCKET", "gs://bucket")) == list(files)
    server.token = "TOKEN"
    with pytest.raises(OSError, match=r"could not be listed: .* 401.*\[gcs\]"):
        files_read("gs://bucket/*")


@pytest.fixture
def account(gcs, server, tmp_path, monkeypatch):
    """A service account, whose tokens the stand-in issues."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "test",
        "client_email": "reader@example.test",
        "private_key": key.decode(),
        "token_uri": f"{server.url}/token",
    }
    (tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    server.token = "TOKEN1"


def test_gcs_tokens_come_from_google_auth_and_are_renewed_before_they_expire(account, server):
    source = fr.tfrecords("gs://bucket/data/more/*", N)
    assert source[0] == 15
    issued = len(server.requests("token"))
    assert eventually(lambda: len(server.requests("token")) > issued)
    assert b"TOKEN" not in fr._plan.encode_plan(source._plan)


def test_a_token_that_gcs_refuses_early_is_replaced_once(account, server):
    server.lifetime = 3600
    http = fr.Http(headers={"x-goog-user-project": "mine"}, retries=0)
    source = fr.files("gs://bucket/data/train*", fr.Record(), http=http)
    assert server.requests("storage/v1/b/bucket/o")[0].headers["x-goog-user-project"] == "mine"
    server.token = "TOKEN2"
    assert all(source[:])
    assert len(server.requests("token")) == 2
    server.faults[f"/bucket/{NAMES[0]}"] = [status(401)] * 99
    with pytest.raises(fr.DataError, match="401; check the credentials"):
        source[0]
    assert len(server.requests("token")) <= 4
