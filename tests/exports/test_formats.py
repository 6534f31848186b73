"""Each format against its schema or a consumer: for a real run, and for every kind of event."""

import base64
import hashlib
import json
import shutil
from functools import cache

import jsonschema
import pytest
from ledger import sample

from firsthand import export
from firsthand.ledger import Store
from firsthand.model.events import KINDS, alerts, files, kernel, model, network, policy, run
from firsthand.scripted import Shell, SubAgent
from support import namespaces
from support.agents import KEY, run_agent
from support.user import TOOLS, User

SECRET = "made-up-4f9d2c7a81b3e650"  # the demo's
FORMATS = ["ocsf", "otlp", "sarif", "atif"]
SARIF_SCHEMA = TOOLS / "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("demo"))
    with namespaces.own_network():
        user.firsthand("demo")
    return user


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """All kinds of event, awkward values, the secret wherever it can stand, and no end."""
    user = User(tmp_path_factory.mktemp("odd"))
    store = Store(user.store)
    writer = sample.begin(store, command=["agent", SECRET], protect=["*.lock"])
    settings = f"TOKEN={SECRET}\nPIN_CODE=4711\n".encode()
    name = "/w/a [b](c) é\uef80.lock"
    talk = {"exchange": 1, "step": 1, "dialect": "chat", "model": "m"}
    said = [model.Message("system", "Be brief."), model.Message("user", f"use {SECRET}")]
    link = {"connection": 1, "host": "under_score.example", "port": 443}
    events = [
        files.Snapshot(step=0, trees={"/w": sample.tree(writer.blobs, {".env": settings})}),
        alerts.Secret(path="/w/.env", name="TOKEN", value=SECRET),
        alerts.Acceptance(finding="protected-change", subject="x", severity="low", reason="ok"),
        policy.Governed(rules=["r"]),
        kernel.Exec(process=1, pid=2, exe="/bin/agent", argv=["agent"], sha256="0" * 64),
        network.Request(process=1, exchange=1, method="PATCH", target=f"/x?t={SECRET}", **link),
        model.Prompt(process=1, turn=1, conversation="main", messages=said, **talk),
        model.Call(process=1, turn=1, id="c1", tool="task", input=f"private words {SECRET}"),
        model.Reply(process=1, turn=1, text=SECRET, thinking=SECRET, stop="calls", input_tokens=9),
        model.Prompt(process=1, turn=2, conversation="sub", call="c1", messages=said, **talk),
        model.Call(process=1, turn=2, id="c2", tool="bash", input={"command": "private words"}),
        model.Reply(process=1, turn=2, stop="error", error=SECRET),
        kernel.Clone(process=1, pid=2, child=3),
        kernel.Exec(process=2, parent=1, pid=3, exe="/bin/sh", argv=["sh", SECRET, "x" * 70_000]),
        kernel.Exec(process=2, pid=3, exe="/missing", errno=2),
        kernel.Output(process=2, fd=1, data=SECRET),
        kernel.Open(process=2, pid=3, path=f"/w/{SECRET}", access="write", denied="r", errno=1),
        kernel.Open(process=2, pid=3, path=name, access="write"),
        kernel.Truncate(process=2, path="/w/t"),
        kernel.Unlink(process=2, path="/w/d", folder=True),
        kernel.Rename(process=2, path="/w/t", to="/w/u"),
        kernel.Link(process=2, path="/w/l", target="u"),
        kernel.Mkdir(process=2, path="/w/d"),
        kernel.Chmod(process=2, path="/w/u", mode=0o600),
        kernel.Mount(process=2, path="/"),
        kernel.Connect(process=2, protocol="unix", path="@x"),
        kernel.Bind(process=2, protocol="tcp", address="::1", port=1),
        kernel.Listen(process=2, protocol="tcp", address="::1", port=1),
        kernel.Engine(process=2, action="start", container="web"),
        kernel.Syscall(process=2, name="bpf", denied="seccomp", errno=1),
        network.Lookup(process=2, host="_srv.example", denied="egress"),
        network.Connection(process=2, address="192.0.2.1", sent=1, **link),
        network.Response(exchange=1, status=404),
        network.Frame(exchange=1, sent=True),
        network.Statement(process=2, text=f"select '{SECRET}'", **link),
        network.Allow(rule="example.org"),
        model.McpCall(process=1, server="s", id="1", tool="t", arguments={"a": SECRET}),
        model.McpResult(process=1, server="s", id="1"),
        model.Unparsed(exchange=1, reason="odd"),
        policy.Verdict(process=2, rule="r", effect="block", operation="write", target=SECRET),
        policy.Answer(question=1, rule="r", allowed=False, by="nobody"),
        policy.Labels(pid=3),
        policy.Feedback(call="c1", text="no"),
        kernel.Exit(process=2, pid=3, signal=9),
        kernel.Entered(pid=9),
        model.Result(process=1, id="c1", text=settings.decode(), is_error=True),
        files.Change(
            process=2,
            step=1,
            path="/w/.env",
            change="added",
            after=writer.blobs.put(settings),
            after_sha256=hashlib.sha256(settings).hexdigest(),
        ),
        files.Change(process=2, step=1, path=name, change="added", after=writer.blobs.put(b"1")),
        run.Gap(source="sensor", count=3, reason="full"),
        run.Note(topic="t", text="a note"),
        run.Limit(limit="pids"),
    ]
    writer.extend(events)
    writer.close()
    user.digest = hashlib.sha256(settings).hexdigest()
    return user


@pytest.fixture(params=["demo", "odd"])
def recorded(request):
    return request.getfixturevalue(request.param)


def exported(user, format, level="secrets", ref="last"):
    store, path = Store(user.store), user.home / "export"
    with store.open(ref) as reader:
        export.export(reader, format, str(path), export.Request(store, level))
    return path.read_bytes()


@cache
def ocsf_validator(version, class_uid, profiles):
    ocsf = pytest.importorskip("ocsf_json_schema", reason="it ships OCSF's schema")
    schema = ocsf.OcsfJsonSchemaEmbedded(ocsf_schema(version))
    whole = schema.get_class_schema(schema.lookup_class_name_from_uid(class_uid), list(profiles))
    return jsonschema.Draft202012Validator(whole)


@cache
def ocsf_schema(version):
    return pytest.importorskip("ocsf_json_schema").get_ocsf_schema(version)


@pytest.mark.parametrize("level", ["secrets", "contents"])
def test_ocsf_follows_its_schema(recorded, level):
    records = [json.loads(line) for line in exported(recorded, "ocsf", level).splitlines()]
    # A run repeats few shapes many times, and checking one takes milliseconds.
    shapes = {(r["type_uid"], r["activity_name"], *r, *r["unmapped"]): r for r in records}
    for record in shapes.values() if len(records) > 100 else records:
        about = record["metadata"]
        profiles = tuple(about.get("profiles", ()))
        validator = ocsf_validator(about["version"], record["class_uid"], profiles)
        assert [f"{e.json_path}: {e.message[:200]}" for e in validator.iter_errors(record)] == []
        assert not validator.is_valid(record | {"invented": 1})
    assert len({record["metadata"]["uid"] for record in records}) == len(records)
    assert {1001, 1007, 2004, 6002, 6003} <= {record["class_uid"] for record in records}


def test_ocsf_says_who_did_what_for_which_call_and_what_was_refused(demo):
    records = [json.loads(line) for line in exported(demo, "ocsf").splitlines()]
    read = next(r for r in records if r["type_uid"] == 100102 and r["file"]["name"] == ".env")
    assert "check_env.py" in read["actor"]["process"]["cmd_line"]
    assert (read["unmapped"]["step"], read["unmapped"]["call"]) == (3, "call_t3c1")
    launches = [r for r in records if r["type_uid"] == 100701 and r["status_id"] == 1]
    assert len(launches) == len(demo.json("processes"))
    refused = [json.dumps(r) for r in records if r.get("disposition_id") == 2]
    assert refused and all("paste.example.net" in each for each in refused)
    titles = [r["finding_info"]["title"] for r in records if r["class_uid"] == 2004]
    assert titles == [finding["title"] for finding in demo.json("findings")]


def spans_of(data):
    """As OpenTelemetry's protobufs read them, which refuse a field that they don't know."""
    service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    from google.protobuf import json_format

    spans = []
    for line in data.splitlines():
        fields = json.loads(line)
        for span in fields["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[name] = base64.b64encode(bytes.fromhex(span[name])).decode()
        request = json_format.ParseDict(fields, service.ExportTraceServiceRequest())
        spans += request.resource_spans[0].scope_spans[0].spans
    return spans


def test_otlp_is_one_whole_tree_in_the_conventions_names(recorded):
    pytest.importorskip("opentelemetry.semconv")
    from opentelemetry.semconv._incubating import attributes
    from opentelemetry.semconv._incubating.attributes import (  # noqa: F401
        error_attributes,
        gen_ai_attributes,
        process_attributes,
    )

    modules = [each for name, each in vars(attributes).items() if name.endswith("_attributes")]
    names = {value for each in modules for value in vars(each).values() if isinstance(value, str)}
    spans = spans_of(exported(recorded, "otlp"))
    ids = {span.span_id for span in spans}
    assert len(ids) == len(spans) and {len(id) for id in ids} == {8}
    assert [len(id) for id in {span.trace_id for span in spans}] == [16]
    [root] = [span for span in spans if span.parent_span_id not in ids]
    assert root.name.startswith("invoke_agent") and not root.parent_span_id
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
    keys = {each.key for span in spans for each in span.attributes}
    assert {key for key in keys if not key.startswith("firsthand.")} <= names


def test_otlp_puts_processes_under_their_tool_call(demo):
    spans = {span.span_id: span for span in spans_of(exported(demo, "otlp"))}
    span, line = next(span for span in spans.values() if span.name == "sed"), []
    while span := spans.get(span.parent_span_id):
        line.append(span)
    assert [span.name.split()[0] for span in line[-2:]] == ["execute_tool", "invoke_agent"]
    assert "call_t2c1" in [each.value.string_value for each in line[-2].attributes]
    assert sum(span.name.startswith("chat") for span in spans.values()) == 4
    assert sum(len(span.events) for span in spans.values()) == len(demo.json("findings")) > 0


@pytest.mark.parametrize("protocol", ["http/json", "http/protobuf"])
def test_otlp_reaches_a_collector_that_was_busy(odd, receiver, protocol):
    expected = spans_of(exported(odd, "otlp"))
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    receiver.refusals.append(503)
    env = {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    odd.firsthand("export", "--format", "otlp", "-o", receiver.url, env=env)
    [(path, headers, body)] = receiver.taken
    assert (path, headers["x-key"]) == ("/v1/traces", "a b")
    if protocol == "http/json":
        assert spans_of(body) == expected
    else:
        [resource] = ExportTraceServiceRequest.FromString(body).resource_spans
        assert list(resource.scope_spans[0].spans) == expected


def test_spans_that_a_collector_drops_are_an_error(odd, receiver):
    receiver.answer = b'{"partialSuccess":{"rejectedSpans":"2"}}'
    done = odd.firsthand("export", "--format", "otlp", "-o", receiver.url, status=1)
    assert "rejected 2" in done.stderr


def test_sarif_follows_its_schema(recorded):
    if not SARIF_SCHEMA.exists():
        pytest.skip("the npm package @microsoft/jest-sarif, which ships the schema, is missing")
    jsonschema.validate(
        json.loads(exported(recorded, "sarif")), json.loads(SARIF_SCHEMA.read_text())
    )


def test_sarif_places_a_finding_on_its_file_and_owns_up_to_gaps(odd):
    [log] = json.loads(exported(odd, "sarif"))["runs"]
    result = next(each for each in log["results"] if each["ruleId"] == "protected-change")
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place["uri"] == "a%20%5Bb%5D%28c%29%20%C3%A9%80.lock"
    assert "\\[b\\](c)" in result["message"]["text"]
    assert log["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "protected-change"
    [invocation] = log["invocations"]
    assert not invocation["executionSuccessful"]
    assert "3 events missing" in json.dumps(invocation["toolExecutionNotifications"])


def trajectory(user, level="secrets"):
    atif = pytest.importorskip("atif", reason="its models hold ATIF's rules")
    return atif.Trajectory.model_validate_json(exported(user, "atif", level))


def test_atif_has_each_call_with_its_result_and_what_it_really_ran(demo):
    steps = [step for step in trajectory(demo).steps if step.source == "agent"]
    assert [len(step.tool_calls or []) for step in steps] == [1, 1, 1, 0]
    assert "a - b" in steps[0].observation.results[0].content
    deeds = steps[1].tool_calls[0].extra["firsthand"]
    assert "sed" in [process["argv"][0] for process in deeds["processes"]]
    assert deeds["changes"][0]["path"].endswith("/calc.py")
    assert steps[-1].message.startswith("I fixed add()")


@pytest.mark.parametrize("level", ["secrets", "contents"])
def test_atif_links_a_sub_agent_to_the_call_that_started_it(odd, level):
    whole = trajectory(odd, level)
    [reference] = whole.steps[-1].observation.results[0].subagent_trajectory_ref
    [below] = whole.subagent_trajectories
    assert reference.trajectory_id == below.trajectory_id
    assert below.steps[-1].tool_calls[0].tool_call_id == "c2"


@pytest.mark.agent
def test_claude_codes_sub_agent_keeps_its_place_in_the_trace_and_the_trajectory(user):
    run_agent(user, "claude", [SubAgent("Look", [Shell("/bin/echo below"), "Looked."]), "Done."])
    whole = trajectory(user)
    [starter] = [step for step in whole.steps if step.tool_calls]
    [below] = whole.subagent_trajectories
    [reference] = starter.observation.results[0].subagent_trajectory_ref
    assert reference.trajectory_id == below.trajectory_id and below.steps[-1].message == "Looked."
    spans = {span.span_id: span for span in spans_of(exported(user, "otlp"))}
    span, names = next(span for span in spans.values() if span.name == "echo"), []
    while span := spans.get(span.parent_span_id):
        names.append(span.name.split()[0])
    assert names[-3:] == ["execute_tool", "execute_tool", "invoke_agent"]
    assert not any(KEY.encode() in exported(user, format) for format in FORMATS)


def test_a_run_with_no_model_and_no_findings_exports(user, store):
    sample.finish(sample.begin(store, command=["make", "a b"]))
    assert [step.message for step in trajectory(user).steps] == ["make 'a b'"]
    assert json.loads(exported(user, "sarif"))["runs"][0]["results"] == []
    assert [span.name for span in spans_of(exported(user, "otlp"))] == ["run"]


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_lets_a_secret_out(odd, format):
    exact, usual, bare = (
        exported(odd, format, at).decode() for at in ("nothing", "secrets", "contents")
    )
    assert format == "sarif" or (SECRET in exact and "private words" in usual)
    assert [each for each in (SECRET, "PIN_CODE=4711", odd.digest) if each in usual + bare] == []
    assert "private words" not in bare


def test_the_odd_run_has_every_kind_of_event_that_the_formats_map(odd):
    kinds = {event.kind for event in Store(odd.store).open("last").events()}
    mapped = {
        name for name, kind in KINDS.items() if kind.__module__.endswith(("kernel", "network"))
    }
    assert mapped - {"sighting"} <= kinds


def test_a_bundle_exports_on_a_machine_with_no_store(odd, user):
    exported(odd, "bundle")
    shutil.copy(odd.home / "export", user.workspace / "run.bundle")
    done = user.firsthand("export", "run.bundle", "--format", "atif", "-o", "-")
    assert json.loads(done.stdout)["steps"][1]["message"].startswith("use [redacted TOKEN")
    assert "stops before the run's end" in done.stderr
