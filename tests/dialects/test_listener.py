"""What the model part holds back from the agent, and for how long."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from firsthand import agents
from firsthand.gateway.http.tap import Exchange
from firsthand.recorder.conversation import Conversation
from firsthand.recorder.interceptor import EditedRequests, Interceptor
from firsthand.recorder.model_traffic import ModelTraffic
from firsthand.recorder.steps import Steps
from support.talk import TARGETS, Talk, body, sse


@pytest.fixture
def run():
    """A model part whose snapshots last until `taken` is set."""
    run = SimpleNamespace(taken=threading.Event(), ledger=[], stops=[], guard=Interceptor())
    run.at_step = lambda number: run.taken.wait()
    recording = SimpleNamespace(
        ledger=SimpleNamespace(post=run.ledger.extend, behind=False),
        stop=lambda *why: run.stops.append(why),
    )
    steps, edited = Steps(recording, lambda number: run.at_step(number)), EditedRequests(recording)
    conversation = Conversation(agents.named(""))
    run.model = ModelTraffic(recording, conversation, [run.guard], steps, edited, lambda: None)
    yield run
    run.taken.set()
    steps.close()


async def ask(model):
    """The listener, once it has let a request through, and a reply with one call for it."""
    head = {"host": "llm.example", "port": 443, "method": "POST", "target": TARGETS["chat"]}
    listener = model.listen(Exchange(id=1, process=1, headers=[], model=True, **head))
    await listener.request(body("chat", ["Do it"]))
    talk = Talk("chat")
    talk.ask(["Do it"])
    return listener, sse(talk.speech(calls=["a"])[1])


def test_the_request_leaves_during_the_snapshot_and_the_reply_waits_for_it(run):
    async def converse():
        listener, reply = await ask(run.model)
        passing = asyncio.create_task(listener.response(reply))
        assert not (await asyncio.wait([passing], timeout=0.05))[0]
        run.taken.set()
        await passing

    asyncio.run(converse())
    assert [event.kind for event in run.ledger] == ["prompt", "call"]


def test_a_snapshot_that_fails_stops_the_run(run):
    async def converse():
        listener, reply = await ask(run.model)
        await listener.response(reply)

    run.at_step = lambda number: 1 / 0
    asyncio.run(converse())
    assert run.stops == [("failure", "step 1 could not be recorded: division by zero")]


def test_a_refused_call_is_recorded_and_kept_from_the_agent(run):
    async def converse():
        listener, reply = await ask(run.model)
        with pytest.raises(PermissionError, match="no-shell"):
            await listener.response(reply)

    run.taken.set()
    run.guard.screen = lambda call: "no-shell"
    asyncio.run(converse())
    assert (run.ledger[-1].id, run.ledger[-1].denied) == ("a", "no-shell")
