"""A reply reads the same however it is cut up, and nothing that is sent breaks the reader."""

import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firsthand import text
from firsthand.dialects import Hint, Malformed
from firsthand.dialects.mcp import Session
from firsthand.dialects.wire import MAX_MESSAGE, Body
from firsthand.scripted import Call
from support.talk import Talk, body, request, sse

CALLS = [("a", Call("sh", {"command": "echo '}' é"})), ("b", Call("sh", {"command": "ls"}))]
fuzzing = settings(max_examples=150, suppress_health_check=list(HealthCheck))
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.just("\ud83d"),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


def begin(dialect):
    talk = Talk(dialect)
    turn = talk.ask(["Do it"])
    return turn, *talk.speech("Grüße, 世界", CALLS, "Hmm")


def read(dialect, pieces):
    turn, *_ = begin(dialect)
    return [event for piece in pieces for event in turn.data(piece)] + turn.end()


def test_whole_streamed_and_byte_by_byte_read_alike(dialect):
    _, whole, events = begin(dialect)
    first, second, reply = expected = read(dialect, [json.dumps(whole).encode()])
    assert [(call.id, Call(call.tool, call.input)) for call in (first, second)] == CALLS
    assert (reply.text, reply.thinking, reply.stop) == ("Grüße, 世界", "Hmm", "calls")
    assert (reply.input_tokens, reply.output_tokens) == (100, 20)
    stream = sse(events)
    for data in (
        json.dumps(whole, ensure_ascii=False, indent=1).encode(),
        stream,
        stream.replace(b"\n", b"\r\n"),
        stream.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + stream.replace(b"data: ", b": keep alive\n\nevent: x\ndata:"),
        stream[:-2],
        stream + b"data: [DONE]\n\ndata: trailing bytes\n\n",
    ):
        assert read(dialect, [data]) == expected
        assert read(dialect, [bytes([byte]) for byte in data]) == expected


def test_a_call_is_given_out_before_the_stream_ends(dialect):
    turn, _, events = begin(dialect)
    given = [
        [each.id for each in turn.data(sse([event])) if each.kind == "call"] for event in events
    ]
    assert given.index(["a"]) < given.index(["b"])
    assert given.index(["a"]) < len(events) - 1


def test_a_call_in_a_body_that_is_not_streamed_is_given_out_with_the_last_byte(dialect):
    turn, whole, _ = begin(dialect)
    data = json.dumps(whole).encode()
    assert turn.data(data[:-1]) == []
    assert [event.kind for event in turn.data(data[-1:])][:2] == ["call", "call"]


def test_a_stream_cut_anywhere_ends_in_one_reply_and_no_half_call(dialect):
    stream = sse(begin(dialect)[2])
    for length in range(0, len(stream) - 2, 37):
        turn, *_ = begin(dialect)
        *calls, reply = turn.data(stream[:length]) + turn.end("reset")
        assert [(call.id, Call(call.tool, call.input)) for call in calls] == CALLS[: len(calls)]
        assert reply.stop == "cut" or len(calls) == 2


def test_an_error_in_mid_stream_ends_the_reply(dialect):
    events = [begin(dialect)[2][0], {"type": "error", "error": {"message": "Overloaded"}}]
    (reply,) = read(dialect, [sse(events)])
    assert (reply.stop, reply.error) == ("error", "Overloaded")


def test_half_a_surrogate_pair_and_huge_numbers_can_be_stored(dialect):
    talk = Talk(dialect)
    talk.turn(["Do \ud83d"], calls=[("a", Call("sh", {"n": 10**30, "s": "\udc00"}))])
    talk.turn(["Do \ud83d", ("call", "a"), ("result", "a", "cut \ud83d")], "Done")
    msgspec.msgpack.encode(talk.events)
    assert text.to_bytes(talk.of("result")[0].text) == b"cut \xed\xa0\xbd"
    assert talk.request.append_to_result("a", "why")
    assert request(dialect, talk.request.body()).results == {"a": "cut \ud83d\n\nwhy"}


def test_what_is_too_deep_or_too_long_is_refused(dialect):
    with pytest.raises(Malformed):
        request(dialect, b'{"x":' + b"[" * 200_000)
    with pytest.raises(Malformed, match="64 MiB"):
        request(dialect, bytes(MAX_MESSAGE + 1))


def test_an_endless_message_is_refused():
    with pytest.raises(Malformed, match="64 MiB"):
        Body().feed(b"{" + bytes(MAX_MESSAGE))


def damage(data, value):
    """The JSON with one value somewhere in it replaced or removed."""
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 9)) == 5:
        return data.draw(ANY_JSON)
    value = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 9)) == 5:
        del value[key]
    else:
        value[key] = damage(data, value[key])
    return value


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_a_damaged_reply_is_read_or_called_malformed(dialect, data):
    turn, _, events = begin(dialect)
    damaged = damage(data, events)
    try:
        found = turn.data(sse(damaged if isinstance(damaged, list) else [damaged])) + turn.end()
    except Malformed as error:
        found = turn.abandon(str(error))
    assert [event.kind for event in found].count("reply") == 1
    for event in found:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_a_damaged_request_is_followed_or_called_malformed(dialect, data):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    good = json.loads(body(dialect, ["Do it", ("call", "a"), ("result", "a", "out")]))
    try:
        parsed = request(dialect, json.dumps(damage(data, good)).encode())
    except Malformed:
        return
    for event in talk.tracker.ask(parsed, 1, 1, Hint())[1]:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event
    if parsed.append_to_result("a", "why"):
        assert request(dialect, parsed.body()).results["a"].endswith("why")


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_damaged_mcp_is_passed_over(data):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add"}}
    result = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "3"}]}}
    session = Session()
    found = session.stdin(json.dumps(damage(data, call)).encode() + b"\n")
    found += session.stdout(json.dumps(damage(data, result)).encode() + b"\n")
    for event in found:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event
