"""The conversation as an ATIF trajectory, with what each call really did in `extra`."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from firsthand.export import Request
from firsthand.export.redacted_run import Json, RedactedRun, present, timestamp
from firsthand.ledger import Reader
from firsthand.model.events.files import Change
from firsthand.model.events.kernel import Exec
from firsthand.model.events.model import Call, Prompt, Reply, Result

_VERSION = "ATIF-v1.7"
_SOURCES = {"user": "user", "assistant": "agent"}  # the rest is system


@dataclass
class _Turn:
    prompt: Prompt
    calls: list[Call] = field(default_factory=list)
    reply: Reply | None = None


def write(reader: Reader, path: Path, request: Request) -> list[str]:
    shown = RedactedRun(reader, request.withhold)
    trajectory = _Trajectories(shown).whole()
    path.write_bytes(msgspec.json.format(msgspec.json.encode(trajectory)) + b"\n")
    silent = ["The run has no model traffic, so its only step is the command."]
    return shown.notes() + ([] if shown.story.has_model else silent)


class _Trajectories:
    def __init__(self, shown: RedactedRun) -> None:
        self._shown = shown
        self._conversations: dict[str, list[_Turn]] = defaultdict(list)
        self._results: dict[str, Result] = {}
        self._effects: dict[tuple[str, str], list[Json]] = defaultdict(list)
        turns: dict[int, _Turn] = {}
        for event in shown.events("prompt", "call", "reply", "result", "exec", "change"):
            match event:
                case Prompt() if event.conversation != "side":
                    turns[event.turn] = _Turn(event)
                    self._conversations[event.conversation].append(turns[event.turn])
                case Call() if event.turn in turns:
                    turns[event.turn].calls.append(event)
                case Reply() if event.turn in turns:
                    turns[event.turn].reply = event
                case Result():
                    self._results[event.id] = event
                case Exec() | Change():
                    self._note(event)
        self._started: dict[str, list[str]] = defaultdict(list)  # sub-agents, by call
        for name, found in self._conversations.items():
            self._started[next((t.prompt.call for t in found if t.prompt.call), "")].append(name)

    def _note(self, event: Exec | Change) -> None:
        story = self._shown.story
        if not (owner := story.owner(event)) or not owner.call:
            return
        if isinstance(event, Change):
            changed = {"path": event.path, "change": event.change}
            self._effects[owner.call, "changes"].append(changed)
        elif (process := story.processes[event.process]).seq == event.seq:
            ran = {"exe": event.exe, "argv": event.argv, "exit_code": process.exit_code}
            self._effects[owner.call, "processes"].append(present(ran))

    def whole(self) -> Json:
        shown = self._shown
        others = [self._trajectory(name) for name in list(self._conversations) if name != "main"]
        evidence = shown.facts() | {"exit_code": shown.info.exit_code, "findings": shown.findings}
        return self._trajectory("main") | present(
            {
                "subagent_trajectories": others,
                "notes": " ".join(shown.caveats),
                "extra": {"firsthand": evidence},
            }
        )

    def _trajectory(self, name: str) -> Json:
        shown, turns = self._shown, self._conversations[name]
        steps = [step for turn in turns for step in self._steps(turn)]
        steps = steps or [{"source": "user", "message": shlex.join(shown.start.command)}]
        replies = [turn.reply for turn in turns if turn.reply]
        model = next((turn.prompt.model for turn in turns), "")
        agent = {"name": shown.start.agent or "unknown", "version": "unknown", "model_name": model}
        return {
            "schema_version": _VERSION,
            "session_id": shown.run,
            "trajectory_id": f"{shown.run}/{name}",
            "agent": present(agent),
            "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
            "final_metrics": {
                "total_prompt_tokens": sum(reply.input_tokens for reply in replies),
                "total_completion_tokens": sum(reply.output_tokens for reply in replies),
                "total_cached_tokens": sum(reply.cached_tokens for reply in replies),
                "total_steps": len(steps),
            },
        }

    def _steps(self, turn: _Turn) -> list[Json]:
        prompt, reply = turn.prompt, turn.reply or Reply(turn=0, stop="cut")
        said: list[Json] = [
            {
                "timestamp": timestamp(prompt.time_ns),
                "source": _SOURCES.get(message.role, "system"),
                "message": message.text,
            }
            | ({"is_copied_context": True} if message.role in ("assistant", "tool") else {})
            for message in prompt.messages
        ]
        results = [self._result(call) for call in turn.calls if call.id in self._results]
        how = {"step": prompt.step, "stop": reply.stop, "error": reply.error}
        answer = {
            "timestamp": timestamp(reply.time_ns or prompt.time_ns),
            "source": "agent",
            "model_name": prompt.model,
            "reasoning_content": reply.thinking,
            "tool_calls": [self._call(call) for call in turn.calls],
            "observation": {"results": results} if results else None,
            "metrics": {
                "prompt_tokens": reply.input_tokens,
                "completion_tokens": reply.output_tokens,
                "cached_tokens": reply.cached_tokens,
            },
            "extra": {"firsthand": present(how)},
        }
        return [*said, present(answer) | {"message": reply.text}]

    def _call(self, call: Call) -> Json:
        given = call.input if isinstance(call.input, dict) else present({"input": call.input})
        effects: Json = {sort: self._effects[call.id, sort] for sort in ("processes", "changes")}
        if known := self._shown.story.calls.get(call.id):
            effects["exit_code"] = known.exit_code
        return {
            "tool_call_id": call.id,
            "function_name": call.tool,
            "arguments": given,
            "extra": {"firsthand": present(effects)},
        }

    def _result(self, call: Call) -> Json:
        result = self._results[call.id]
        started = [
            {"trajectory_id": f"{self._shown.run}/{name}"} for name in self._started[call.id]
        ]
        return {"source_call_id": call.id, "content": result.text} | present(
            {
                "subagent_trajectory_ref": started,
                "extra": {"is_error": True} if result.is_error else None,
            }
        )
