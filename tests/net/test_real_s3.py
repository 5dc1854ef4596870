"""s3:// against SeaweedFS, which checks signatures and rights. `make test-s3` runs this."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from processes import eventually, free_port, run_python
from support import N, numbered, rows_of

import fastread as fr

WEED = os.environ.get("FASTREAD_TEST_WEED")
LIBCURLS = os.environ.get("FASTREAD_TEST_LIBCURLS", "").split(os.pathsep)
ODD_NAMES = ["day=1/a b", "é+%41&=?#~!*'(),;:@$", "space", "space ", "猫/[1]"]
RIGHTS = {"owner": ["Admin", "Read", "List", "Write"], "stranger": ["Read:another"]}

pytestmark = pytest.mark.skipif(not WEED, reason="`make test-s3` runs these")


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    identities = [
        {"name": who, "credentials": [{"accessKey": who, "secretKey": "a/+"}], "actions": actions}
        for who, actions in RIGHTS.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true", **ports}
    options |= {"s3.config": "s3.json", "s3.port.iceberg": 0, "master.telemetry": "false"}
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 32}
    command = [WEED, "server", *(f"-{name}={value}" for name, value in options.items())]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{ports['s3.port']}"
            fill(url, folder)
            yield url
        finally:
            server.kill()


def fill(url, folder):
    keys = {"aws_access_key_id": "owner", "aws_secret_access_key": "a/+"}
    once = Config(retries={"total_max_attempts": 1})
    client = boto3.client("s3", "us-east-1", endpoint_url=url, config=once, **keys)

    def takes_objects():
        with contextlib.suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="bucket")
        with contextlib.suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="bucket", Key="first", Body=b"x")

    assert eventually(takes_objects) or eventually(takes_objects)
    objects = {f"odd/{name}": name.encode() for name in ODD_NAMES}
    objects |= {f"many/{n:04}": b"%d" % n for n in range(1100)}  # A listing has pages of 1,000.
    for path in numbered(folder, [130, 0, 20], filler=100_000):
        objects[f"records/{Path(path).name}"] = Path(path).read_bytes()
    for name, content in objects.items():
        client.put_object(Bucket="bucket", Key=name, Body=content)
    client.put_object(Bucket="bucket", Key="coded", Body=b"content", ContentEncoding="UTF-8")


@pytest.fixture(autouse=True)
def _signed_in(endpoint, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "owner")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a/+")


@pytest.mark.parametrize("libcurl", LIBCURLS)
def test_odd_names_ranges_and_encodings_are_read_with_any_libcurl(libcurl):
    code = """
        import json
        http = fr.Http(headers={"x-amz-request-payer": "requester"})
        names = fr.files("s3://bucket/odd/**", fr.Record(), http=http)[:].tolist()
        names.append(fr.files(["s3://bucket/coded"], fr.Record())[0])
        rows = fr.tfrecords("s3://bucket/records", fr.Int64(key="n"))[:].tolist()
        loaded = sys.argv[1] + "/libcurl" in open("/proc/self/maps").read()
        print(json.dumps([[name.decode() for name in names], rows, loaded]))
    """
    found = json.loads(run_python(code, libcurl, LD_LIBRARY_PATH=libcurl).stdout)
    assert found == [[*sorted(ODD_NAMES), "content"], list(range(150)), True]


def test_a_listing_of_several_pages_gives_each_object_once():
    loader = fr.Loader(fr.files("s3://bucket/many/*", fr.Record()), 64, shuffle=True)
    assert sorted(int(row) for batch in loader for row in batch) == list(range(1100))


def test_a_presigned_url_is_read_and_resumed_when_it_is_signed_anew():
    client = boto3.client("s3", "us-east-1", config=Config(signature_version="s3v4"))

    def loader(seconds):
        place = {"Bucket": "bucket", "Key": "records/part-000"}
        return fr.Loader(
            fr.tfrecords(client.generate_presigned_url("get_object", place, seconds), N), 100
        )

    first, later = loader(100), loader(200)
    next(iter(first))
    later.load_state_dict(first.state_dict())
    assert rows_of(later) == list(range(100, 130))


@pytest.mark.parametrize(
    ("setting", "name", "code"),
    [
        ({}, "absent", "NoSuchKey"),
        ({"AWS_ACCESS_KEY_ID": "stranger"}, "first", "AccessDenied"),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "first", "InvalidAccessKeyId"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "first", "SignatureDoesNotMatch"),
    ],
)
def test_errors_are_named_by_their_codes_even_with_a_full_cache(
    monkeypatch, tmp_path, setting, name, code
):
    http = fr.Http(cache=tmp_path / "kept")
    assert fr.files(["s3://bucket/first"], fr.Record(), http=http)[0] == b"x"
    for variable, value in setting.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(fr.DataError, match=f"{code}: the server answered"):
        fr.files([f"s3://bucket/{name}"], fr.Record(), http=http)[0]
