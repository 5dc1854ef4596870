"""S3 and its look-alikes. botocore finds the endpoint, region and credentials, and lists."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from fastread import _native
from fastread._net.http import Http
from fastread._net.renewal import keep_fresh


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
            self._credentials: Any = None if http.anonymous else self._session.get_credentials()
            region = self._region()
            self._client = self._make_client(region)
            self._base = self._find_base()
            if self._credentials is not None:
                keep_fresh(self._base, self._renew)
        self.node = {
            "prefix": f"s3://{name}/",
            "base": self._base,
            "region": region,
            "anonymous": self._credentials is None,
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
            retries={"mode": "standard", "max_attempts": self._http.retries},
        )
        return self._session.create_client("s3", region, config=options)

    def _find_base(self) -> str:
        """Has botocore build a request, and stops it. A presigned URL would lack the region."""

        def stop(request: Any, **_: Any) -> None:
            raise _Built(request.url)

        client = self._make_client(self._client.meta.region_name)
        client.meta.events.register("before-sign.s3.GetObject", stop)
        try:
            client.get_object(Bucket=self._name, Key="x")
        except _Built as built:
            return str(built).removesuffix("x")
        raise RuntimeError("this botocore is not supported; install another release")

    def _region(self) -> str:
        """S3 tells a bucket's region even to those whom it refuses."""
        from botocore.exceptions import ClientError

        client = self._make_client(None)
        try:
            reply = client.head_bucket(Bucket=self._name)
        except ClientError as error:
            reply = error.response
        told = reply["ResponseMetadata"].get("HTTPHeaders", {}).get("x-amz-bucket-region")
        own = client.meta.region_name
        return str(told or (own if own not in (None, "aws-global") else "us-east-1"))

    def _renew(self) -> float | None:
        now = self._credentials.get_frozen_credentials()
        headers = [f"x-amz-security-token: {now.token}"] if now.token else []
        _native.set_secret(self._base, headers, now.access_key, now.secret_key)
        if not hasattr(self._credentials, "refresh_needed"):
            return None
        return 1 if self._credentials.refresh_needed(120) else 30

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchBucket":
                raise FileNotFoundError(f"there is no s3://{self._name}; check the name") from None
            raise PermissionError(
                f"s3://{self._name} could not be listed ({code}); check the credentials, or name "
                "each object"
            ) from None
        except BotoCoreError as error:
            raise ConnectionError(
                f"s3://{self._name} could not be opened ({error}); check the AWS settings"
            ) from None
