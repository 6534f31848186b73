"""A folder in an S3-compatible store. Its address and keys come as they do for the AWS CLI."""

import hashlib
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from firsthand.errors import FirsthandError
from firsthand.ledger.keys import to_base64

T = TypeVar("T")
R = TypeVar("R")

MAX_LISTED = 1_000_000
_AT_ONCE = 16
_WORTH_A_PAGE = 30  # names that a page must settle, to be cheaper than asking for each
_URL = re.compile(r"s3://([\w.-]{1,255})(?:/([^\x00-\x1f\x7f]{0,800}))?", re.ASCII | re.IGNORECASE)
_AGAIN = "Run the command again: it goes on from where it stopped."


class BucketError(FirsthandError):
    """No run is at fault, so it is no use to try the next."""


class Entry(NamedTuple):
    name: str  # within the folder that was listed
    size: int
    etag: str


class Bucket:
    def __init__(self, url: str) -> None:
        found = _URL.fullmatch(url.strip())
        folders = [each for each in (found[2] or "").split("/") if each] if found else []
        if not found or {".", ".."} & set(folders) or not "".join(folders).isprintable():
            raise FirsthandError(
                f"{url[:80]!r} is not the URL of a bucket",
                "Write s3://BUCKET or s3://BUCKET/FOLDER. For a store other than Amazon's,\n"
                "also set AWS_ENDPOINT_URL.",
            )
        self._name, self._prefix = found[1], "".join(f"{each}/" for each in folders)
        self.url = f"s3://{self._name}/{self._prefix}".rstrip("/")
        try:
            import botocore.config
            import botocore.session
        except ImportError:
            raise FirsthandError(
                "a bucket needs botocore, which is not installed", "Install firsthand[fleet]."
            ) from None
        config = botocore.config.Config(
            max_pool_connections=_AT_ONCE,
            connect_timeout=10,
            retries={"mode": "standard"},
            # Many stores refuse Amazon's newer checksums. All know Content-MD5.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self.endpoint = "the store"
        with self._explained("reach"):
            self._client = botocore.session.Session().create_client("s3", config=config)
        self.endpoint = re.sub(r"//[^/]*@", "//", self._client.meta.endpoint_url)

    def listing(self, folder: str) -> list[Entry]:
        entries: list[Entry] = []
        while True:
            page, has_more = self._page(folder, entries[-1].name if entries else "")
            entries += page
            if len(entries) > MAX_LISTED:
                raise BucketError(
                    f"{self.url}/{folder} holds over {MAX_LISTED:,} objects",
                    "Give each team or year a folder of its own.",
                )
            if not has_more:
                return entries

    def sizes(self, folder: str, names: Collection[str]) -> dict[str, int]:
        """Of those that are there. Pages of the listing serve while each settles many names."""
        found: dict[str, int] = {}
        left = sorted(names, reverse=True)
        settled = len(left)
        while min(settled, len(left)) >= _WORTH_A_PAGE:
            page, has_more = self._page(folder, left[-1][:-1])
            found |= {entry.name: entry.size for entry in page if entry.name in names}
            settled = 0
            while left and (not has_more or left[-1] <= page[-1].name):
                left.pop()
                settled += 1
        asked = zip(left, together(lambda name: self.size(f"{folder}/{name}"), left), strict=True)
        return found | {name: size for name, size in asked if size is not None}

    def size(self, name: str) -> int | None:
        answer = self._ask("read", self._client.head_object, name)
        return None if answer is None else int(answer.get("ContentLength", 0))

    def pieces(self, name: str, limit: int) -> Iterator[bytes]:
        """Nothing if there is no such object. It stops at one byte past the limit."""
        if (answer := self._ask("read", self._client.get_object, name)) is None:
            return
        with self._explained("read"), closing(answer["Body"]) as body:
            while limit >= 0 and (piece := body.read(min(limit + 1, 1 << 20))):
                limit -= len(piece)
                yield piece

    def read(self, name: str, limit: int) -> bytes:
        return b"".join(self.pieces(name, limit))

    def write(self, name: str, content: bytes | Path) -> None:
        """The object appears whole or not at all."""
        where = {"Bucket": self._name, "Key": self._prefix + name}
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as body:
            md5 = hashlib.file_digest(body, lambda: hashlib.md5(usedforsecurity=False)).digest()
            body.seek(0)
            with self._explained("write to"):
                self._client.put_object(**where, Body=body, ContentMD5=to_base64(md5))

    def _ask(self, doing: str, method: Callable[..., Any], name: str) -> Any:
        with self._explained(doing):
            try:
                return method(Bucket=self._name, Key=self._prefix + name)
            except self._client.exceptions.ClientError as error:
                if error.response.get("Error", {}).get("Code") not in ("404", "NoSuchKey"):
                    raise
        return None

    def _page(self, folder: str, after: str) -> tuple[list[Entry], bool]:
        prefix = f"{self._prefix}{folder}/"
        start = {"StartAfter": prefix + after} if after else {}
        with self._explained("list"):
            answer = self._client.list_objects_v2(Bucket=self._name, Prefix=prefix, **start)
            page = [
                Entry(each.get("Key", "")[len(prefix) :], each.get("Size", 0), each.get("ETag", ""))
                for each in answer.get("Contents", ())
            ]
        has_more = bool(answer.get("IsTruncated"))
        if has_more and not (page and page[-1].name > after):
            raise BucketError(f"{self.endpoint} does not list {self.url} in order")
        return page, has_more

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        import urllib3
        from botocore import exceptions, parsers

        try:
            yield
        except exceptions.ClientError as error:
            said = error.response.get("Error", {})
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            remedy = _AGAIN
            if said.get("Code") == "NoSuchBucket":
                remedy = "Check its name and AWS_ENDPOINT_URL, or make the bucket."
            elif status in (400, 401, 403):
                remedy = "Check your keys and AWS_DEFAULT_REGION, and what the bucket allows them."
            words = " ".join(f"{said.get('Code')}: {said.get('Message')}".split())[:200]
            # One object may be archived, or under another's key, while the rest can be read.
            kind = FirsthandError if doing == "read" and status in (400, 403) else BucketError
            cause = f"can't {doing} {self.url}: {self.endpoint} answered {words}"
            raise kind(cause, remedy) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise BucketError(
                f"there are no keys for {self.url}",
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
            ) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
            urllib3.exceptions.HTTPError,
        ) as error:
            cause = "no answer, or only part of one"
            remedy = f"Check AWS_ENDPOINT_URL, and that the store is up.\n{_AGAIN}"
            if "CERTIFICATE" in str(error):
                cause = "its certificate is not trusted"
                remedy = "Name the file of its authority in AWS_CA_BUNDLE."
            where = f"{self.url} at {self.endpoint}"
            raise BucketError(f"can't {doing} {where}: {cause}", remedy) from None
        except (exceptions.BotoCoreError, parsers.ResponseParserError, ValueError) as error:
            raise BucketError(
                f"can't {doing} {self.url}: {' '.join(str(error).split())[:200]}",
                "Check AWS_ENDPOINT_URL, AWS_PROFILE and your other AWS settings.",
            ) from None


def together(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Several requests at a time. After a failure or an interrupt, no more begin."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
