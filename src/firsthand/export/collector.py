"""Sends a run's trace to a collector over OTLP/HTTP, set up by OpenTelemetry's own variables."""

import base64
import os
import time
from urllib.parse import unquote, urlsplit

import msgspec

from firsthand.errors import FirsthandError
from firsthand.export import Request, otlp
from firsthand.export.http_post import Endpoint, Undelivered
from firsthand.export.redacted_run import RedactedRun
from firsthand.ledger import Reader

_PAUSES = (0.5, 2.0)
_PASSING = (0, 429, 502, 503, 504)  # the failures that OTLP says to try again


def send(reader: Reader, url: str, request: Request) -> list[str]:
    endpoint = Endpoint(url)
    if urlsplit(url).path in ("", "/"):
        endpoint = Endpoint(urlsplit(url)._replace(path="/v1/traces").geturl())
    protocol = _setting("PROTOCOL") or "http/json"
    if protocol not in ("http/json", "http/protobuf"):
        raise FirsthandError(
            f"can't send OTLP by {protocol}",
            "Set OTEL_EXPORTER_OTLP_PROTOCOL to http/json or http/protobuf, usually port 4318.",
        )
    pairs = [pair.partition("=") for pair in _setting("HEADERS").split(",") if pair.strip()]
    headers = {name.strip(): unquote(value.strip()) for name, _, value in pairs}
    shown = RedactedRun(reader, request.withhold)
    for body in otlp.requests(shown):
        deliver = _as_json if protocol == "http/json" else _as_protobuf
        if rejected := deliver(endpoint, body, headers):
            raise FirsthandError(
                f"{endpoint.host} rejected {rejected} of the spans", "Its log should say why."
            )
    return [f"Sent trace {otlp.trace_id(shown.run)} to {endpoint.host}.", *shown.notes()]


def _setting(name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}", general).strip()


def _as_json(endpoint: Endpoint, body: bytes, headers: dict[str, str]) -> int:
    answer = _post(endpoint, body, headers | {"Content-Type": "application/json"})
    try:
        return int(msgspec.json.decode(answer)["partialSuccess"]["rejectedSpans"])
    except (msgspec.DecodeError, KeyError, TypeError, ValueError):
        return 0


def _as_protobuf(endpoint: Endpoint, body: bytes, headers: dict[str, str]) -> int:
    try:
        from google.protobuf import json_format, message
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
    except ImportError:
        raise FirsthandError(
            "http/protobuf needs a package that is not installed",
            "Install firsthand[otlp], or use http/json.",
        ) from None
    fields = msgspec.json.decode(body)
    for span in fields["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        # OTLP's JSON has ids in hex, where protobuf's own has base64.
        for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[name] = base64.b64encode(bytes.fromhex(span[name])).decode()
    body = json_format.ParseDict(fields, service.ExportTraceServiceRequest()).SerializeToString()
    answer = _post(endpoint, body, headers | {"Content-Type": "application/x-protobuf"})
    try:
        return service.ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans
    except message.DecodeError:
        return 0


def _post(endpoint: Endpoint, body: bytes, headers: dict[str, str]) -> bytes:
    for pause in _PAUSES:
        try:
            return endpoint.post(body, headers)
        except Undelivered as failure:
            if failure.status not in _PASSING:
                raise
        time.sleep(pause)
    return endpoint.post(body, headers)
