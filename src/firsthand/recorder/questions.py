"""Holds an act that a rule asks about until a person answers, or the time runs out."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from firsthand.errors import FirsthandError
from firsthand.model.events.policy import Answer, Verdict
from firsthand.recorder.recording import Recording

Outcome = Literal["yes", "no", "unanswered"]


@dataclass
class _Question:
    verdict: Verdict
    deadline: float
    outcome: Outcome | None = None


class Questions:
    def __init__(self, recording: Recording, seconds: float) -> None:
        self._recording, self._seconds = recording, seconds
        self._open: dict[int, _Question] = {}
        self._changed = threading.Condition()
        self._closed = False

    def controls(self) -> dict[str, Callable[[dict[str, Any]], dict[str, Any]]]:
        return {"questions": self._list, "answer": self._answer}

    def ask(self, verdict: Verdict) -> Outcome:
        with self._changed:
            if self._closed:
                return "unanswered"
            fresh = _Question(verdict, time.monotonic() + self._seconds)
            question = self._open.setdefault(verdict.question, fresh)
            self._changed.wait_for(lambda: question.outcome, question.deadline - time.monotonic())
            return question.outcome or self._settle(question, "unanswered")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for question in list(self._open.values()):
                self._settle(question, "unanswered")

    def _settle(self, question: _Question, outcome: Outcome) -> Outcome:
        verdict, question.outcome = question.verdict, outcome
        del self._open[verdict.question]
        self._recording.ledger.append(
            Answer(
                process=verdict.process,
                question=verdict.question,
                rule=verdict.rule,
                allowed=outcome == "yes",
                by="nobody" if outcome == "unanswered" else "person",
            )
        )
        self._changed.notify_all()
        return outcome

    def _list(self, request: dict[str, Any]) -> dict[str, Any]:
        fields = ("question", "process", "rule", "operation", "target", "reason")
        with self._changed:
            return {
                "questions": [
                    {name: getattr(question.verdict, name) for name in fields}
                    | {"seconds_left": max(0, question.deadline - time.monotonic())}
                    for question in self._open.values()
                ]
            }

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        number, allow = request.get("question"), request.get("allow")
        if not isinstance(number, int) or not isinstance(allow, bool):
            raise FirsthandError("an answer needs a `question` and whether to `allow` it")
        with self._changed:
            if question := self._open.get(number):
                self._settle(question, "yes" if allow else "no")
            return {"answered": question is not None}
