"""Whatever may wait for the disk is called off the gateway's event loop."""

import asyncio
import threading

import pytest

from firsthand import agents
from firsthand.gateway.http.tap import Exchange
from firsthand.ledger import Store, Writer
from firsthand.model.events.kernel import Open
from firsthand.model.events.run import Start
from firsthand.recorder.conversation import Conversation
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.interceptor import EditedRequests
from firsthand.recorder.model_limits import TokenLimit
from firsthand.recorder.model_traffic import ModelTraffic
from firsthand.recorder.recording import Recording
from firsthand.recorder.steps import Steps
from support.talk import TARGETS, Talk, body, sse


def test_no_limit_or_explanation_waits_for_the_disk_on_the_loop(tmp_path, monkeypatch):
    recording = Recording(Store(tmp_path))
    ledger = recording.ledger = recording.store.create(recording.id)
    ledger.append(Start(run=recording.id, workspace="/w", home="/h", isolation="none", sensor=""))
    waits = []

    def watch(name):
        real = getattr(Writer, name)

        def spy(*arguments):
            waits.append((name, threading.current_thread() is threading.main_thread()))
            real(*arguments)

        monkeypatch.setattr(Writer, name, spy)

    watch("flush")
    watch("extend")
    limit, explanations = TokenLimit(recording, 1), Explanations(recording)
    steps, edited = Steps(recording, lambda number: None), EditedRequests(recording)
    conversation = Conversation(agents.named(""))
    model = ModelTraffic(
        recording, conversation, [explanations, limit], steps, edited, lambda: None
    )
    limit.start()
    explanations.tell(Open(path="/x", access="read"), "that was withheld")
    head = {"host": "llm.example", "port": 443, "method": "POST", "target": TARGETS["chat"]}

    async def converse():
        talk = Talk("chat")
        talk.ask(["Do it"])
        listener = model.listen(Exchange(id=1, process=1, headers=[], model=True, **head))
        await listener.request(body("chat", ["Do it"]))
        await listener.response(sse(talk.speech(calls=["a"])[1]))
        listener.end("")
        listener = model.listen(Exchange(id=2, process=1, headers=[], model=True, **head))
        with pytest.raises(PermissionError, match="tokens is spent"):
            await listener.request(body("chat", ["Do it", ("call", "a"), ("result", "a", "no")]))

    asyncio.run(converse())
    steps.finish()
    ledger.close()
    assert set(waits) == {("flush", False), ("extend", False)}
    with recording.store.open_id(recording.id) as reader:
        kinds = [event.kind for event in reader.events()]
    assert kinds[1:] == ["prompt", "call", "reply", "result", "prompt", "feedback", "limit"]
