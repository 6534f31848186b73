"""Posts each finding until it is taken, signed as Standard Webhooks prescribes."""

import base64
import binascii
import hmac
import html
import itertools
import time
from collections.abc import Callable

import msgspec

from firsthand import text
from firsthand.audit.findings import Lookout
from firsthand.errors import FirsthandError
from firsthand.export import Level
from firsthand.export.contents import Contents
from firsthand.export.http_post import Endpoint, Undelivered
from firsthand.export.redacted_run import finding_id, redacted_finding
from firsthand.export.stream.cursor import Cursor
from firsthand.ledger import Reader

SECRET = "FIRSTHAND_WEBHOOK_SECRET"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_BATCH = 20_000


class Webhook:
    def __init__(self, url: str, secret: str, say: Callable[[str], None]) -> None:
        self.endpoint, self._say = Endpoint(url), say
        try:
            self._key = base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
        except (binascii.Error, ValueError):
            raise FirsthandError(
                f"{SECRET} is not base64", "`openssl rand -base64 32` makes one."
            ) from None

    def deliver(self, id: str, body: bytes) -> None:
        pause, said = _FIRST_PAUSE, ""
        while True:
            try:
                self.endpoint.post(body, self._headers(id, body))
                return
            except Undelivered as failure:
                if failure.cause != said:
                    self._say(f"{(said := failure.cause)}; trying again until it takes the finding")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _headers(self, id: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        headers = {"Content-Type": "application/json", "webhook-id": id, "webhook-timestamp": now}
        if self._key:
            signature = hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return headers


class Findings:
    """Findings are derived, so after a restart they are found again, and known by their ids."""

    def __init__(self, reader: Reader, level: Level, cursor: Cursor, webhook: Webhook) -> None:
        self._reader, self._level, self._cursor, self._webhook = reader, level, cursor, webhook
        self._run, self._after = reader.start.run, -1
        self._lookout = Lookout(reader.blobs, reader.secret("fingerprint"))
        self._contents: Contents | None = None  # made for the first finding
        place = cursor.places.get(self._run)
        self._delivered = place if isinstance(place, list) else []

    def advance(self, is_last: bool) -> None:
        lookout, start = self._lookout, self._reader.start
        if not start.sensor:
            return  # the files that `restore` or `apply` saved
        events = self._reader.events(after=self._after)
        while batch := list(itertools.islice(events, _BATCH)):
            self._after = batch[-1].seq
            lookout.feed(batch)
        for news in lookout.news(last=is_last):
            self._contents = self._contents or Contents(self._reader, self._level, 0, lookout.story)
            self._contents.extend(self._after + 1)
            finding = redacted_finding(news, self._level, self._contents)
            id = finding_id(self._run, finding)
            delivery = f"{id}-{finding.severity}"
            if finding.severity == "info" or delivery in self._delivered:
                continue
            # Chat tools show `text`, and take what stands in <> for a link or a mention.
            line = text.printable(f"{finding.severity}: {finding.title} (run {self._run})")
            body = {"type": "finding", "id": id, "run": self._run}
            body["text"] = html.escape(line, quote=False)
            for name, value in (("host", start.where.get("host")), ("workspace", start.workspace)):
                body[name] = lookout.hide(value or "")
            self._webhook.deliver(
                delivery, msgspec.json.encode(body | msgspec.to_builtins(finding))
            )
            self._delivered.append(delivery)
            self._cursor.move(self._run, self._delivered)
