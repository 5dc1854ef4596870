"""S3 and its look-alikes. botocore finds the endpoint, region and credentials, and lists."""

import contextlib
import os
import random
import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from fastread._net.headers import account_of, headers_for
from fastread._net.http import Http, retries_of
from fastread._net.renewal import Credentials, expect_one_line, keep_fresh

# The engine trusts the first of these that is set. botocore by itself knows only one of them.
_CA_VARIABLES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_CURES = {
    "AccessDenied": (
        "check the credentials, or name each object; if the requester pays, pass "
        "Http(headers={'x-amz-request-payer': 'requester'})"
    ),
    "ExpiredToken": "log in again",
    "RequestTimeTooSkewed": "set this machine's clock",
}


class _Built(Exception):
    """Carries the URL of a request that is not to be sent."""


class S3Bucket:
    """One bucket. With no credentials to be found, it is taken to be public."""

    def __init__(self, name: str, http: Http) -> None:
        if find_spec("botocore") is None:
            raise ModuleNotFoundError(
                "s3:// URLs need botocore; install it, or fastread's extra [s3]", name="botocore"
            )
        import botocore.session

        self._name = name
        self._http = http
        self._session = botocore.session.get_session()
        with self._plain_errors():
            self._ca_bundle = self._session.get_config_variable("ca_bundle") or None
            self._credentials: Any = None if http.anonymous else self._session.get_credentials()
            if self._credentials is not None:  # botocore's own error would show them.
                expect_one_line(self._fetch(False))
            region = self._region()
            self._client = self._make_client(region)
            base = self._find_base(region)
            secret = self._credentials and keep_fresh(base, self._account(), self._fetch)
        self.node = {
            "prefix": f"s3://{name}/",
            "base": base,
            "region": region,
            "anonymous": self._credentials is None,
            "secret": secret,
            "ca_bundle": self._ca_bundle and os.fsencode(os.path.abspath(self._ca_bundle)),
        }

    def list(self, prefix: str, *, deep: bool) -> Iterator[str]:
        """Yields the names that start with `prefix`; unless `deep`, with no further slash."""
        query = {"Bucket": self._name, "Prefix": prefix, **({} if deep else {"Delimiter": "/"})}
        with self._plain_errors():
            for page in self._client.get_paginator("list_objects_v2").paginate(**query):
                yield from (entry["Key"] for entry in page.get("Contents", ()))

    def _make_client(self, region: str | None) -> Any:
        from botocore import UNSIGNED, config

        options = config.Config(
            signature_version="s3v4" if self._credentials else UNSIGNED,
            connect_timeout=self._http.timeout,
            read_timeout=self._http.timeout,
            retries={"mode": "standard", "max_attempts": retries_of(self._http)},
        )
        verify = self._ca_bundle or next(filter(None, map(os.getenv, _CA_VARIABLES)), None)
        client = self._session.create_client("s3", region, verify=verify, config=options)
        client.meta.events.register("before-sign.s3", self._add_headers)
        if self._http.retries is None:
            client.meta.events.register_first("needs-retry.s3", self._pause_for_busy_server)
        return client

    def _add_headers(self, request: Any, **_: Any) -> None:
        entry = f"s3://{self._name}/"
        given = headers_for(self._http.headers or {}, self._http.header_hosts, entry, request.url)
        for name, value in given.items():
            # An object's key of encryption has no place in a listing.
            if not name.lower().startswith("x-amz-server-side-encryption"):
                del request.headers[name]
                request.headers[name] = value.decode("latin-1")

    def _pause_for_busy_server(
        self, response: Any, attempts: int, request_dict: Any, **_: Any
    ) -> float | None:
        """Waits out throttling and outages as the engine does. `None` leaves it to botocore."""
        if response is None or response[0].status_code not in (429, 500, 502, 503, 504):
            return None
        since = request_dict["context"].setdefault("fastread_first_failure", time.monotonic())
        in_time = time.monotonic() - since < self._http.timeout
        return random.uniform(0.125, 0.25) * float(2 ** min(attempts - 1, 4)) if in_time else None

    def _find_base(self, region: str) -> str:
        """Has botocore build a request, and stops it. A presigned URL would lack the region."""

        def stop(request: Any, **_: Any) -> None:
            raise _Built(request.url)

        client = self._make_client(region)
        client.meta.events.register("before-sign.s3.GetObject", stop)
        try:
            client.get_object(Bucket=self._name, Key="x")
        except _Built as built:
            return str(built).removesuffix("x")
        raise RuntimeError("this botocore is not supported; install another release")

    def _region(self) -> str:
        """S3 tells a bucket's region even to those whom it refuses."""
        from botocore.exceptions import ClientError

        client = self._make_client(os.environ.get("AWS_REGION") or None)
        try:
            reply = client.head_bucket(Bucket=self._name)
        except ClientError as error:
            reply = error.response
        told = reply["ResponseMetadata"].get("HTTPHeaders", {}).get("x-amz-bucket-region")
        own = client.meta.region_name
        return str(told or (own if own not in (None, "aws-global") else "us-east-1"))

    def _account(self) -> str:
        """Keys that renew themselves change within a run, so these are known by their origin."""
        if not hasattr(self._credentials, "refresh_needed"):
            return account_of(self._credentials.access_key, self._credentials.secret_key)
        return account_of(
            os.getuid(),
            self._credentials.method,
            getattr(self._credentials, "account_id", None),
            os.environ.get("AWS_ROLE_ARN"),
            self._session.get_scoped_config(),
        )

    def _fetch(self, refused: bool) -> Credentials:
        import botocore.session

        if refused:  # A new session reads the credentials' files and programs again.
            found = botocore.session.get_session().get_credentials()
            self._credentials = found or self._credentials
        now = self._credentials.get_frozen_credentials()
        keys = now.access_key, now.secret_key
        headers = {"x-amz-security-token": now.token} if now.token else {}
        if hasattr(self._credentials, "refresh_needed"):
            return Credentials(headers, keys, 1 if self._credentials.refresh_needed(120) else 30)
        # A token from a file expires unannounced, and another program may write a new one there.
        return Credentials(headers, keys, 30 if now.token else None)

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError, SSLError

        bucket = f"s3://{self._name}"
        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchBucket":
                raise FileNotFoundError(f"there is no {bucket}; check the name") from None
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            problem = f"{bucket} could not be listed ({code})"
            if status == 429 or status >= 500:
                raise ConnectionError(f"{problem}; try again later") from None
            cure = _CURES.get(code, "check the credentials, or name each object")
            raise PermissionError(f"{problem}; {cure}") from None
        except BotoCoreError as error:
            cure = "check the AWS settings"
            if isinstance(error, SSLError):
                cure = "if the certificate's issuer is to be trusted, name it in AWS_CA_BUNDLE"
            raise ConnectionError(f"{bucket} could not be opened ({error}); {cure}") from None
