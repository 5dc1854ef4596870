"""s3:// against moto and a server that checks signatures, and gs:// against a stand-in."""

import json
import logging
import os
import sys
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


def test_the_command_takes_a_folder_with_no_slash_among_several_arguments(moto, command):
    report = command("inspect", "s3://public/data", "s3://public/data/more", "--json").json
    assert [file["path"] for file in report["files"]] == [f"s3://public/{n}" for n in NAMES[:6]]


def test_a_doubtful_set_in_a_bucket_is_refused(moto):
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
    return scope.split("/")[0] if signer.signature(text, request) == signature else None


@pytest.fixture
def strict_s3(server, monkeypatch, contents):
    """It takes only `server.key`, in the bucket's own region, with its token."""

    def serve(handler):
        token = handler.headers["X-Amz-Security-Token"]
        if signed_by(handler, "SECRET/+") == server.key and token == f"TOKEN-{server.key}":
            return handler.serve()
        return handler.reply(403, b"", {"x-amz-bucket-region": "eu-north-1"})

    server.default, server.key = serve, "KEY1"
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
    strict_s3, monkeypatch, tmp_path
):
    keys = {"ACCESS_KEY_ID": "KEY1", "SECRET_ACCESS_KEY": "SECRET/+", "SESSION_TOKEN": "TOKEN-KEY1"}
    for name, value in keys.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    (tmp_path / "plan").write_bytes(fr._plan.encode_plan(fr.tfrecords(strict_s3, N)._plan))
    code = "print(fr._native.Reader(open(sys.argv[1], 'rb').read(), []).rows())"
    assert run_python(code, tmp_path / "plan").stdout == "3\n"
    result = run_python(code, tmp_path / "plan", check=False, AWS_ACCESS_KEY_ID="")
    assert "not stored in graphs" in result.stderr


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
    """Lists as the JSON API does, two names a page. It wants `server.token`, if that is set."""

    def serve(handler):
        if handler.name == "/token":
            handler.rfile.read(int(handler.headers["Content-Length"]))
            reply = {"access_token": server.token, "expires_in": 100}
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

    server.default, server.token = serve, None
    for name, content in contents.items():
        server.add(f"bucket/{name}", content)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)


def test_every_spelling_of_paths_works_on_gcs_with_paged_listings(gcs, server):
    for spelling, files in SPELLINGS.items():
        assert files_read(f"BUCKET/{spelling}".replace("BUCKET", "gs://bucket")) == list(files)
    server.token = "TOKEN"
    with pytest.raises(OSError, match=r"could not be listed: .* 401.*\[gcs\]"):
        files_read("gs://bucket/*")


def test_gcs_tokens_come_from_google_auth_and_are_renewed(gcs, server, tmp_path, monkeypatch):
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
    source = fr.tfrecords("gs://bucket/data/more/*", N)
    assert source[0] == 15
    server.token = "TOKEN2"
    assert eventually(lambda: is_readable(source))
    assert b"TOKEN" not in fr._plan.encode_plan(source._plan)
