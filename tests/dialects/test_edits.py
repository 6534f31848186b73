"""An edit changes what it names and nothing else."""

import json

from firsthand.dialects import Piece
from support.talk import body, message, request

HISTORY = ["Do it", ("call", "a"), ("result", "a", "one"), ("call", "b"), ("result", "b", "two")]


def edit(dialect, change):
    before = request(dialect, body(dialect, HISTORY, ("sh", "mcp__db__drop"), unknown=[1.5, None]))
    change(before)
    after = request(dialect, before.body())
    assert after.fields["unknown"] == [1.5, None]
    return after


def test_a_request_that_is_not_changed_keeps_its_bytes(dialect):
    content = body(dialect, HISTORY)
    parsed = request(dialect, content)
    assert not parsed.replace_result("absent", "x") and not parsed.add_message("x", after="absent")
    parsed.set_model("m")
    parsed.drop_tools(lambda name: False)
    assert parsed.body() is content


def test_the_other_messages_keep_their_bytes(dialect):
    parsed = request(dialect, body(dialect, HISTORY))
    parsed.replace_result("a", "other")
    untouched = json.dumps(message(dialect, HISTORY[4]), indent=1).replace("\n", "\n  ")
    assert untouched.encode() in parsed.body()


def test_a_result_is_replaced_added_to_or_emptied(dialect):
    def results(change):
        return edit(dialect, change).results

    assert results(lambda it: it.replace_result("a", "1")) == {"a": "1", "b": "two"}
    assert results(lambda it: it.append_to_result("b", "why")) == {"a": "one", "b": "two\n\nwhy"}
    assert results(lambda it: it.replace_result("a", "")) == {"a": "", "b": "two"}


def test_an_image_in_a_result_survives_an_addition():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    parsed = request("anthropic", body("anthropic", [("result", "a", [image])]))
    parsed.append_to_result("a", "why")
    (block,) = json.loads(parsed.body())["messages"][0]["content"]
    assert block["content"] == [image, {"type": "text", "text": "why"}]


def test_a_message_is_added_at_the_end_or_after_a_result(dialect):
    after = edit(dialect, lambda it: (it.add_message("Last"), it.add_message("Wait", after="a")))
    assert (after.pieces[3], after.pieces[6]) == (Piece("user", "Wait"), Piece("user", "Last"))


def test_the_system_prompt_is_changed(dialect):
    after = edit(dialect, lambda it: it.set_system("Be brief"))
    assert (after.head.system or after.pieces[0].text) == "Be brief"
    assert after.results == {"a": "one", "b": "two"}


def test_the_model_is_changed_wherever_the_dialect_names_it(dialect):
    parsed = request(dialect, body(dialect, HISTORY))
    parsed.set_model("other")
    assert type(parsed)(parsed.dialect, parsed.target, parsed.body()).head.model == "other"


def test_a_tool_is_withdrawn(dialect):
    assert edit(dialect, lambda it: it.drop_tools(lambda name: "db" in name)).head.tools == ("sh",)


def test_a_tool_that_is_offered_in_mid_conversation_is_withdrawn():
    group = {"type": "namespace", "name": "mcp__db", "tools": [{"name": "get"}, {"name": "drop"}]}
    content = json.dumps({"input": [{"type": "additional_tools", "tools": [group]}]}).encode()
    parsed = request("responses", content)
    parsed.drop_tools(lambda name: name == "mcp__db__drop")
    assert request("responses", parsed.body()).head.tools == ("mcp__db__get",)


def test_a_gemini_request_in_an_envelope_is_read_and_edited():
    inner = json.loads(body("gemini", HISTORY))
    parsed = request("gemini", json.dumps({"project": "p", "request": inner}).encode())
    parsed.replace_result("a", "1")
    assert json.loads(parsed.body()).keys() == {"project", "request"}
    assert request("gemini", parsed.body()).results == {"a": "1", "b": "two"}
