"""Steps are cut at the main conversation's requests, whatever else passes between them."""

import weakref

from firsthand.dialects import Hint
from firsthand.model.events.model import Message
from firsthand.scripted import Call
from support.talk import Talk, sse

FIRST = ["Do it", ("call", "a"), ("result", "a", "out")]


def cut(talk):
    return [(prompt.conversation, prompt.step, prompt.retry) for prompt in talk.of("prompt")]


def results(talk):
    return [(result.id, result.text) for result in talk.of("result")]


def test_each_result_and_message_is_recorded_once_and_before_its_prompt(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    talk.turn(FIRST, "Done")
    talk.turn([*FIRST, ("said", "Done"), "Do it"], "Done")
    kinds = ["prompt", "call", "reply", "result", "prompt", "reply", "prompt", "reply"]
    assert [event.kind for event in talk.events] == kinds
    assert cut(talk) == [("main", 1, False), ("main", 2, False), ("main", 3, False)]
    said = [Message("user", "Do it")]
    assert [prompt.messages for prompt in talk.of("prompt")] == [said, [], said]
    assert not any(prompt.restarted for prompt in talk.of("prompt"))


def test_a_retry_after_an_error_or_a_cut_stream_stays_in_its_step(dialect):
    talk = Talk(dialect)
    turn = talk.ask(["Do it"])
    turn.status = 429
    talk.events += turn.data(b'{"error": {"message": "slow down"}}') + turn.end()
    turn = talk.ask(["Do it"])
    talk.events += turn.data(sse(talk.speech("Half a thought")[1][:1])) + turn.end("reset")
    talk.turn(["Do it"], calls=["a"])
    talk.turn(FIRST, "Done")
    assert [step for _, step, _ in cut(talk)] == [1, 1, 1, 2]
    assert [retry for *_, retry in cut(talk)] == [False, True, True, False]
    ends = [(reply.stop, reply.error) for reply in talk.of("reply")]
    assert ends == [("error", "HTTP 429: slow down"), ("cut", "reset"), ("calls", ""), ("end", "")]


def test_a_reply_is_let_go_once_the_conversation_has_moved_on(dialect):
    talk = Talk(dialect)
    turn = talk.ask(["Do it"])
    talk.events += turn.data(sse(talk.speech("Long thoughts", ["a"])[1])) + turn.end()
    first = weakref.ref(turn)
    del turn
    talk.turn(FIRST, "Done")
    assert first() is None and results(talk) == [("a", "out")]


def test_the_same_question_after_a_good_answer_is_a_new_step(dialect):
    talk = Talk(dialect)
    talk.turn(["Hello"], "Hi", tools=())
    talk.turn(["Hello"], "Hi", tools=())
    assert cut(talk) == [("main", 1, False), ("main", 2, False)]


def test_side_requests_open_no_step(dialect):
    talk = Talk(dialect, needs_tools=True)
    talk.turn(["A title for: Do it"], "Doing", tools=())
    talk.turn(["Do it"], calls=["a"])
    talk.turn([*FIRST, "Guess what comes next"], "More", hint=Hint(side="suggestion"))
    talk.turn(FIRST, "Done")
    assert [each[:2] for each in cut(talk)] == [("side", 0), ("main", 1), ("side", 1), ("main", 2)]
    assert results(talk) == [("a", "out")]


def test_what_began_on_the_side_may_be_adopted_by_the_main_conversation(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], "Done")
    talk.turn(["Do it", "Guess"], calls=["a"], hint=Hint(side="speculation"))
    talk.turn(FIRST, "Done")
    assert [each[:2] for each in cut(talk)] == [("main", 1), ("side", 1), ("main", 2)]


def test_a_side_request_does_not_make_old_messages_new(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    talk.turn([*FIRST, "Summarise"], "So far", tools=())
    assert talk.turn(FIRST, "Done").messages == []


def test_the_main_conversation_goes_on_after_compaction(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    talk.turn([*FIRST, "Summarise"], "So far", hint=Hint(side="compaction"))
    talk.turn(["So far"], calls=["b"])
    talk.turn(["So far", ("call", "b"), ("result", "b", "more")], "Done")
    assert [each[:2] for each in cut(talk)] == [("main", 1), ("side", 1), ("main", 2), ("main", 3)]
    assert [prompt.restarted for prompt in talk.of("prompt")] == [False, False, True, False]
    assert results(talk) == [("a", "out"), ("b", "more")]


def test_a_result_that_the_agent_shortens_later_is_not_recorded_again(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    talk.turn(FIRST, calls=["b"])
    talk.turn([*FIRST[:2], ("result", "a", "[cleared]"), ("call", "b"), ("result", "b", "2")], "Ok")
    assert results(talk) == [("a", "out"), ("b", "2")]


def test_parallel_sub_agents_are_tied_to_their_calls_without_any_header(dialect):
    talk = Talk(dialect)
    starts = [(id, Call("agent", {"prompt": f"Look at {id}"})) for id in "xy"]
    talk.turn(["Do it"], calls=starts)
    talk.turn(["Look at y"], calls=["y1"])
    talk.turn(["Look at x"], calls=["x1"])
    talk.turn(["Look at y", ("call", "y1"), ("result", "y1", "")], "Seen")
    talk.turn(["Do it", ("call", "x"), ("result", "x", ""), ("result", "y", "")], "Done")
    assert [(prompt.conversation, prompt.call, prompt.step) for prompt in talk.of("prompt")] == [
        ("main", "", 1),
        ("sub-agent 1", "y", 1),
        ("sub-agent 2", "x", 1),
        ("sub-agent 1", "y", 1),
        ("main", "", 2),
    ]


def test_a_named_sub_agent_that_inherits_the_history_is_not_the_main_conversation(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=[("a", Call("agent", {"prompt": "Go on alone"}))])
    assert talk.turn([*FIRST, "Go on alone"], "Gone", hint=Hint(agent="7")).call == "a"
    talk.turn(FIRST, "Done")
    assert [each[:2] for each in cut(talk)] == [("main", 1), ("sub-agent 1", 1), ("main", 2)]


def test_an_agent_that_a_tool_starts_is_not_the_main_conversation(dialect):
    talk = Talk(dialect)
    talk.turn(["Do it"], calls=["a"])
    talk.turn(["Something else"], "Fine", process=9)
    talk.turn(FIRST, "Done")
    assert [each[:2] for each in cut(talk)] == [("main", 1), ("sub-agent 1", 1), ("main", 2)]


def test_ids_that_repeat_are_made_unique_and_still_get_their_own_results(dialect):
    talk, history = Talk(dialect), ["Do it"]
    for number in range(3):
        talk.turn(history, calls=["call_0"])
        history = [*history, ("call", "call_0"), ("result", "call_0", f"out {number}")]
    talk.turn(history, "Done")
    ids = [call.id for call in talk.of("call")]
    assert len(set(ids)) == 3
    assert results(talk) == [(id, f"out {number}") for number, id in enumerate(ids)]
    assert talk.request.results == dict(results(talk))


def test_calls_without_ids_are_paired_with_their_results_in_order():
    talk = Talk("gemini")
    talk.turn(["Do it"], calls=["", ""])
    talk.turn(["Do it", ("call", ""), ("result", "sh-17", "1"), ("result", "sh-18", "2")], "Done")
    first, second = talk.of("call")
    assert first.id != second.id
    assert results(talk) == [(first.id, "1"), (second.id, "2")]


def test_a_resumed_conversation_shows_its_past_as_messages_and_not_as_results(dialect):
    talk = Talk(dialect)
    prompt = talk.turn([*FIRST, ("said", "Done"), "More"], "Done")
    assert [message.role for message in prompt.messages] == ["user", "tool", "assistant", "user"]
    assert results(talk) == []


def test_a_history_that_the_server_holds_may_be_sent_whole_on_a_retry():
    talk = Talk("responses", needs_tools=True)
    talk.turn([], generate=False)
    talk.turn(["Do it"], calls=["a"], previous_response_id="resp_1")
    talk.events += talk.ask(FIRST[2:], tools=(), previous_response_id="resp_2").end("reset")
    assert not talk.turn(FIRST, calls=["b"]).restarted
    last = talk.turn([*FIRST, ("call", "b"), ("result", "b", "2")], "Done")
    assert (last.messages, last.restarted) == ([], False)
    assert cut(talk) == [
        ("side", 0, False),
        ("main", 1, False),
        ("main", 2, False),
        ("main", 2, True),
        ("main", 3, False),
    ]
    assert results(talk) == [("a", "out"), ("b", "2")]


def test_each_message_is_decoded_once_however_often_it_is_repeated(dialect, monkeypatch):
    talk, history, decoded = Talk(dialect), ["Do it"], []
    talk.ask(history)
    reader = type(talk.request.dialect)
    pieces = reader.pieces
    monkeypatch.setattr(reader, "pieces", lambda *args: decoded.append(1) or pieces(*args))
    for number in range(30):
        history = [*history, ("call", f"c{number}"), ("result", f"c{number}", "out")]
        talk.ask(history)
    assert len(decoded) == 60
