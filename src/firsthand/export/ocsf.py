"""Events and findings as OCSF, one JSON object to a line, for a SIEM."""

import errno
import ipaddress
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeGuard

import msgspec

from firsthand.audit.story.model import SEVERITIES, Finding
from firsthand.export import Request
from firsthand.export.redacted_run import VERSION, Json, RedactedRun, finding_id, present
from firsthand.ledger import Reader
from firsthand.model.events import KINDS, Event, kernel, model, network, run

OCSF = "1.3.0"
_LONGEST = 65535  # of a string
_PRODUCT = {"name": "firsthand", "vendor_name": "firsthand", "version": VERSION}
# Contents and bookkeeping, which tell a SIEM nothing. A response is part of its request's record.
_LEFT_OUT = {"output", "clone", "sighting", "secret", "frame", "prompt", "reply", "result"}
_LEFT_OUT |= {"mcp_result", "response"}
_METHODS = ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE"]
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_is_hostname = re.compile(rf"{_LABEL}(?:\.{_LABEL})*").fullmatch


class _Class(NamedTuple):
    uid: int
    name: str
    profiles: tuple[str, ...]


_BOTH = ("host", "security_control")
_BASE = _Class(0, "Base Event", ())
_FILE = _Class(1001, "File System Activity", _BOTH)
_PROCESS = _Class(1007, "Process Activity", _BOTH)
_FINDING = _Class(2004, "Detection Finding", ("host",))
_NETWORK = _Class(4001, "Network Activity", _BOTH)
_HTTP = _Class(4002, "HTTP Activity", _BOTH)
_DNS = _Class(4003, "DNS Activity", _BOTH)
_LIFECYCLE = _Class(6002, "Application Lifecycle", ("host",))
_API = _Class(6003, "API Activity", ())
_DATASTORE = _Class(6005, "Datastore Activity", ("security_control",))

_FILE_ACTS = {
    "truncate": (3, "Update"),
    "unlink": (4, "Delete"),
    "rename": (5, "Rename"),
    "link": (1, "Create"),
    "mkdir": (1, "Create"),
    "chmod": (7, "Set Security"),
    "mount": (12, "Mount"),
    "read": (2, "Read"),
    "write": (3, "Update"),
    "created": (1, "Create"),
}

_Mapped = tuple[_Class, int, str, Json]  # the class, the activity's id and name, and attributes


def write(reader: Reader, path: Path, request: Request) -> list[str]:
    shown = RedactedRun(reader, request.withhold)
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in _Log(shown).records())
    return shown.notes()


class _Log:
    def __init__(self, shown: RedactedRun) -> None:
        self._shown, self._story = shown, shown.story
        where = shown.start.where
        self._host = _endpoint(where.get("host") or "unknown")
        self._user = {"name": where.get("user") or "unknown"}
        self._processes: dict[int, Json] = {}
        self._statuses = {
            each.exchange: each.status for each in shown.reader.events([network.Response])
        }

    def records(self) -> Iterator[Json]:
        findings = self._shown.findings
        times = {seq: 0 for finding in findings for seq in finding.events[-1:]}
        for event in self._shown.events(*KINDS.keys() - _LEFT_OUT):
            if event.seq in times:
                times[event.seq] = event.time_ns
            yield self._event(event)
        for finding in findings:
            time_ns = times[finding.events[-1]] if finding.events else 0
            yield self._finding(finding, time_ns or self._story.last_ns)

    def _event(self, event: Event) -> Json:
        actor = self._actor(event.parent if self._is_launch(event) else event.process, event)
        sort, activity, name, fields = self._map(event)
        owner, number = self._story.owner(event), getattr(event, "errno", 0)
        why = errno.errorcode.get(number, str(number)) if number else getattr(event, "error", "")
        fields |= {"status_id": 2 if why or event.denied else 1, "status_detail": why[:_LONGEST]}
        if "security_control" in sort.profiles:
            fields["action_id"] = fields["disposition_id"] = 2 if event.denied else 1
        own = {
            "kind": event.kind,
            "step": self._story.step_of(event),
            "call": owner and owner.call,
            "owner": owner and owner.kind,
            "denied": event.denied,
        }
        fields["unmapped"] = present(own) | fields.get("unmapped", {})
        fields["actor"] = None if sort is _BASE else actor
        fields["severity_id"] = 2 if event.denied or isinstance(event, run.Gap) else 1
        marks: Json = {"uid": f"{self._shown.run}/{event.seq}", "sequence": event.seq}
        marks["labels"] = ["hearsay"] * event.hearsay
        return self._record((sort, activity, name, fields), event.time_ns, marks)

    def _finding(self, finding: Finding, time_ns: int) -> Json:
        id, title = finding_id(self._shown.run, finding), finding.title[:_LONGEST]
        related = [{"uid": f"{self._shown.run}/{seq}"} for seq in finding.events]
        info = {"uid": id, "title": title, "types": [finding.kind], "related_events": related}
        own = {"step": finding.step, "call": finding.call, "subject": finding.subject}
        fields = {
            "finding_info": present(info),
            "message": title,
            "severity_id": SEVERITIES.index(finding.severity) + 1,
            "status_id": 3 if finding.accepted else 1,  # suppressed, or new
            "remediation": {"desc": finding.remedy[:_LONGEST]} if finding.remedy else None,
            "unmapped": present(own | {"accepted": finding.accepted}),
        }
        marks = {"uid": id, "labels": ["hearsay"] * finding.hearsay}
        return self._record((_FINDING, 1, "Create", fields), time_ns, marks)

    def _record(self, mapped: _Mapped, time_ns: int, marks: Json) -> Json:
        sort, activity, name, fields = mapped
        about = {"version": OCSF, "product": _PRODUCT, "profiles": list(sort.profiles)}
        head = {
            "time": time_ns // 1_000_000,
            "category_uid": sort.uid // 1000,
            "class_uid": sort.uid,
            "class_name": sort.name,
            "activity_id": activity,
            "activity_name": name,
            "type_uid": sort.uid * 100 + activity,
            "metadata": present(about | marks | {"correlation_uid": self._shown.run}),
            "device": self._host | {"type_id": 0} if "host" in sort.profiles else None,
        }
        return present(head | fields)

    def _map(self, event: Event) -> _Mapped:
        match event:
            case kernel.Exec():
                return _PROCESS, 1, "Launch", {"process": self._launched(event)}
            case kernel.Exit():
                ended = {"process": self._process(event.process, event)}
                ended["unmapped"] = present({"signal": event.signal})
                return _PROCESS, 2, "Terminate", ended | {"exit_code": event.exit_code}
            case kernel.Connect() | kernel.Listen():
                activity = (1, "Open") if isinstance(event, kernel.Connect) else (7, "Listen")
                place = event.host or event.address or event.path
                fields = {"dst_endpoint": _endpoint(place, event.port)}
                fields["connection_info"] = {"direction_id": 0, "protocol_name": event.protocol}
                return _NETWORK, *activity, fields
            case network.Connection():
                real = _endpoint(event.address) if event.address else {}
                fields = {
                    "dst_endpoint": real | _endpoint(event.host, event.port),
                    "connection_info": {"direction_id": 1 if event.inbound else 2},
                    "traffic": {"bytes_out": event.sent, "bytes_in": event.received},
                }
                return _NETWORK, *((5, "Refuse") if event.denied else (2, "Close")), fields
            case network.Lookup() if _is_hostname(event.host):
                return _DNS, 1, "Query", {"query": {"hostname": event.host, "type": event.record}}
            case network.Request():
                return self._request(event)
            case network.Statement():
                return self._statement(event)
            case model.Call() | model.McpCall():
                given = event.input if isinstance(event, model.Call) else event.arguments
                api = {
                    "operation": event.tool,
                    "request": present({"uid": event.id, "data": given}),
                }
                return _API, 99, event.kind, {"api": api, "src_endpoint": self._host}
            case run.Start() | run.End():
                return self._lifecycle(event)
        act = event.kind
        if isinstance(event, kernel.Open):
            act = "created" if event.created else event.access
        own = _own(event)
        if act not in _FILE_ACTS:
            return _BASE, 99, event.kind, {"unmapped": {"fields": own}}
        is_folder = act == "mkdir" or own.get("folder", False)
        touched = {"file": _file(own.pop("path"), 2 if is_folder else 0)}
        if "to" in own:
            touched["file_result"] = _file(own.pop("to"))
        kept = {name: own[name] for name in ("target", "mode", "source") if name in own}
        return _FILE, *_FILE_ACTS[act], touched | {"unmapped": kept}

    def _request(self, event: network.Request) -> _Mapped:
        is_usual = event.method in _METHODS
        url = {"scheme": "https" if event.tls else "http", "port": event.port}
        path, _, query = event.target[:_LONGEST].partition("?")
        url |= {"path": path, "query_string": query}
        url["hostname"] = event.host if _is_hostname(event.host) else ""
        asked = {"http_method": event.method * is_usual, "url": present(url) if path else None}
        fields = {
            "dst_endpoint": _endpoint(event.host, event.port),
            "http_request": present(asked | {"length": event.length}),
            "http_response": {"code": self._statuses.get(event.exchange, 0)},
        }
        activity = _METHODS.index(event.method) + 1 if is_usual else 99
        return _HTTP, activity, event.method.title(), fields

    def _statement(self, event: network.Statement) -> _Mapped:
        query = {"uid": str(event.seq), "query_string": event.text[:_LONGEST]}
        fields = {
            "database": {"name": event.database or "unknown", "type_id": 1},
            "query_info": query,
            "src_endpoint": self._host,
            "dst_endpoint": _endpoint(event.host, event.port),
        }
        return _DATASTORE, 4, "Query", fields

    def _lifecycle(self, event: run.Start | run.End) -> _Mapped:
        app = {"name": self._shown.start.agent or "command", "vendor_name": "unknown"}
        own = {name: value for name, value in _own(event).items() if name not in ("env", "visible")}
        fields = {"app": app, "unmapped": {"fields": own, "ledger": self._shown.facts()}}
        return _LIFECYCLE, *((3, "Start") if isinstance(event, run.Start) else (4, "Stop")), fields

    def _is_launch(self, event: Event) -> TypeGuard[kernel.Exec]:
        process = self._story.processes.get(event.process)
        return process is not None and process.seq == event.seq

    def _launched(self, event: kernel.Exec) -> Json:
        hashes = [{"algorithm_id": 3, "value": event.sha256}] if event.sha256 else None
        process = {
            "pid": event.pid,
            "name": posixpath.basename(event.exe),
            "cmd_line": shlex.join(event.argv)[:_LONGEST],
            "file": present(_file(event.exe, 1) | {"hashes": hashes}),
        }
        if self._is_launch(event):
            process["uid"] = f"{self._shown.run}/process/{event.process}"
            # It stands in every record of its acts, so it is kept short there.
            brief = {"cmd_line": shlex.join(event.argv)[:1024], "file": _file(event.exe, 1)}
            self._processes[event.process] = present(process | brief)
        return present(process)

    def _process(self, id: int, event: Event) -> Json:
        """A forked child that has not called exec acts as its parent's program, by its own pid."""
        pid = getattr(event, "pid", 0) if id == event.process else 0
        known = self._processes.get(id) or ({"pid": 0} if id else {})
        return known | {"pid": pid} if pid else known

    def _actor(self, id: int, event: Event) -> Json:
        return present({"process": self._process(id, event), "user": self._user})


def _own(event: Event) -> Json:
    fields: Json = msgspec.to_builtins(event)
    return {name: fields[name] for name in fields if name not in (*Event.__struct_fields__, "kind")}


def _file(path: str, type_id: int = 0) -> Json:
    return {"name": posixpath.basename(path) or path, "path": path, "type_id": type_id}


def _endpoint(place: str, port: int = 0) -> Json:
    try:
        named: Json = {"ip": str(ipaddress.ip_address(place))}
    except ValueError:
        named = {"hostname" if _is_hostname(place) else "name": place or "unknown"}
    return named | {"port": port} if port else named
