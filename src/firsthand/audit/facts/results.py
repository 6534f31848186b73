"""Where the result that the model was given differs from the real exit code or output."""

import re
from typing import NamedTuple

from firsthand.audit.facts import framing
from firsthand.audit.facts.base import Collector, fact
from firsthand.audit.facts.case import Case
from firsthand.audit.story.model import Call
from firsthand.model.events import Event, kernel, model

MOST_HELD = 16 << 20  # characters of output that wait for their calls' results
_MOST_LINES = 400
# Their exit code 1 is an answer, and some agents don't report it as a failure.
_ANSWERING = frozenset({"grep", "egrep", "fgrep", "rg", "diff", "cmp", "test", "[", "find", "git"})
_UNFINISHED = r"(?i)timed? ?out|background|still running|session.id|interrupt|killed|abort|cancel"
_VERDICT = r"(?i)\b(?:pass(?:ed|ing)?|ok|success\w*|fail\w*|errors?|clean)\b"


class ForgedOutput(NamedTuple):
    call: Call
    line: str  # the model was told it, and no process wrote it
    events: list[int]


class WrongCode(NamedTuple):
    call: Call
    told: int


class _Outputs(Collector):
    """Holds output only until its call's result has come."""

    SEES = (model.Call, model.Result, kernel.Output)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.forged: list[ForgedOutput] = []
        self._waiting: set[str] = set()
        self._outputs: list[kernel.Output] = []
        self._held = 0

    def see(self, event: Event) -> None:
        if isinstance(event, model.Call):
            self._waiting.add(event.id)
        elif isinstance(event, kernel.Output):
            if self._waiting and self._held <= MOST_HELD:
                self._outputs.append(event)
                self._held += len(event.data) + 64
        elif isinstance(event, model.Result):
            call = self.case.story.calls.get(event.id)
            if call and call.kind == "shell" and self._held <= MOST_HELD and not event.withheld:
                outputs = [each for each in self._outputs if self.case.call(each) is call]
                if line := _invented(event.text, outputs):
                    seqs = [event.seq, *(output.seq for output in outputs)]
                    self.forged.append(ForgedOutput(call, line, seqs))
            self._waiting.discard(event.id)
            # A call that was never answered must not keep everything that follows.
            if call:
                self._waiting = {id for id in self._waiting if self._may_follow(id, call)}
            if not self._waiting:
                self._outputs, self._held = [], 0

    def _may_follow(self, id: str, answered: Call) -> bool:
        other = self.case.story.calls.get(id)
        if other is None or other.conversation != answered.conversation:
            return other is not None
        return other.turn >= answered.turn


def forged_outputs(case: Case) -> list[ForgedOutput]:
    return case.collected(_Outputs).forged


def _invented(result: str, outputs: list[kernel.Output]) -> str:
    """Output may be piped away or cut, so what is missing proves nothing. It takes both words that
    no process wrote, and words of the processes that were left out."""
    unread = (each.incomplete or each.skipped or each.withheld or each.binary for each in outputs)
    if not outputs or any(unread):
        return ""
    if re.search(_UNFINISHED, result[:300]):
        return ""
    streams: dict[tuple[int, int], list[str]] = {}
    for output in outputs:
        streams.setdefault((output.process, output.fd), []).append(output.data)
    real = ["".join(output.data for output in outputs), *map("".join, streams.values())]
    told = framing.told_in(result).output
    lines = framing.unframed(framing.without_asides(told)).splitlines()
    lines = [line for line in map(str.strip, lines) if len(_plain(line)) > 1]
    lines = [line for line in _ends(lines) if not framing.is_agents_line(line)]
    written = " ".join(map(_both_ways, real))
    invented = [line for line in lines if _plain(line) not in written]
    if not invented:
        return ""
    said = _both_ways(told)
    # A wrapper prints the shell's folder, or its jobs' numbers, for the agent alone.
    printed = framing.unframed(real[0]).splitlines()
    printed = [line for line in printed if not re.fullmatch(r"/.*|\d+", line)]
    if all(_plain(line) in said for line in _ends(printed)):
        return ""
    verdicts = [line for line in invented if re.search(_VERDICT, line)]
    return (verdicts or invented)[0] if verdicts or len(invented) * 2 > len(lines) else ""


def _both_ways(text: str) -> str:
    """A tag that one side has whole, the other may have in pieces."""
    return f"{_plain(framing.unframed(text))} {_plain(framing.without_escapes(text))}"


def _plain(words: str) -> str:
    """Only what survives wrapping, and a terminal's or a decoder's treatment."""
    return re.sub(r"[^A-Za-z0-9]+", "", words)


def _ends(lines: list[str]) -> list[str]:
    half = _MOST_LINES // 2
    return lines if len(lines) <= _MOST_LINES else lines[:half] + lines[-half:]


@fact
def wrong_codes(case: Case) -> list[WrongCode]:
    return [
        WrongCode(call, told)
        for call in case.story.calls.values()
        if call.result_seq and (told := _wrong_code(case, call)) is not None
    ]


def _wrong_code(case: Case, call: Call) -> int | None:
    real, reports_failure = call.exit_code, case.profile.framing.reports_failure
    if call.kind not in ("shell", "code") or real is None or call.result is None:
        return None
    if len(call.shells) != 1 or real > 128:
        return None
    ended = case.story.processes[call.shells[0]].ended_ns
    if ended is None or ended > (call.answered_ns or 0):
        return None
    if codes := framing.told_in(call.result).exit_codes:
        # The output itself may speak of exit codes.
        is_quoted = real == 0 and not call.is_error and reports_failure
        return None if real in codes or is_quoted or codes[0] < 0 else codes[0]
    if real == 0 or call.is_error or not reports_failure:
        return None
    programs = {command.program for command in case.words_of(call).commands}
    if (real == 1 and programs & _ANSWERING) or re.search(_UNFINISHED, call.result[:300]):
        return None
    return None if "truncated" in call.result or "too large" in call.result else 0
