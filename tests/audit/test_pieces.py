"""A secret that a program prints in pieces shows in none of them."""

import pytest

from firsthand.audit import split_secrets
from firsthand.model.events import kernel
from firsthand.secrets import Known, Redactor
from support.made import Made

TOKEN = "ghp_" + "MadeUp987" * 4
KNOWN = "Zq8vK2xw-Jm4Rt7y"


def printed(size):
    made = Made()
    child = made.exec(1, "printer")
    text = f"<{TOKEN}>\n<{KNOWN}>"
    for at in range(0, len(text), size):
        made.act(kernel.Output, child, fd=1, data=text[at : at + size])
        made.act(kernel.Output, child, fd=2, data=".")
    made.exit(child)
    return made


def unmarked(texts):
    return "".join(part.rpartition("]")[2] for text in texts for part in text.split("[redacted"))


@pytest.mark.parametrize("size", [1, 7, 30, 1000])
@pytest.mark.parametrize("way", ["stored", "in small buffers", "live"])
def test_nothing_but_the_secrets_is_taken_out(size, way, monkeypatch):
    events, redactor = printed(size).events, Redactor(b"key", [Known("NAME", KNOWN)])
    if way == "in small buffers":
        monkeypatch.setattr(split_secrets, "_MAX_BUFFERED", 1000)
    if way == "live":
        shown = list(split_secrets.as_they_come(events, redactor))
        assert sorted(event.seq for event in shown) == [event.seq for event in events]
    else:
        joined = split_secrets.Joined(events, redactor)
        shown = [joined.shown(event) for event in events if event.kind == "output"]
    stdout = [redactor.text(e.data) for e in shown if e.kind == "output" and e.fd == 1]
    assert unmarked(stdout) == "<>\n<>"


def test_the_events_command_shows_no_piece(user):
    made = printed(7)
    made.events[0].env = {"API_KEY": KNOWN}
    made.store(user)
    events = user.json("events", "last", "--kind", "output")
    assert unmarked(event["data"] for event in events if event["fd"] == 1) == "<>\n<>"
