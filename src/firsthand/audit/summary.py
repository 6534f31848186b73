"""A run in a line, and what a reader must know before trusting it."""

from collections.abc import Iterator

from firsthand.audit.story.model import Story, Work
from firsthand.model.events.fork import Fork, Resume
from firsthand.model.events.run import Start
from firsthand.quantities import count, format_duration

_MOST_CHANGES = 8
_CHANGES = {
    "set-file": "{} replaced",
    "remove-file": "{} removed",
    "set-result": "the result of {} replaced",
    "drop-result": "the result of {} dropped",
    "say": "a message added",
    "model": "another model",
    "system": "another system prompt",
    "env": "${} set",
    "policy": "the policy {}",
}

LITE = (
    "Recorded with --record lite: no reads and no output. A read of a credential, or a result "
    "that differs from the real output, raises no finding."
)


def works(story: Story) -> list[Work]:
    return [
        work
        for step in story.all_steps()
        for work in (step.agent, step.user, step.nobody, *(call.work for call in step.calls))
    ]


def ran(work: Work) -> int:
    return len(work.processes) + work.unlisted.get("ran", 0)


def outcome(story: Story, status: str) -> str:
    if story.start.imported_ns and status == "done":
        return "hearsay"
    return _ending(story, status) + ", with hearsay" * story.start.hearsay


def _ending(story: Story, status: str) -> str:
    if story.end is None or status != "done":
        return "still running" if status == "running" else "interrupted"
    if story.end.reason == "timeout":
        return "timed out"
    if story.end.reason == "detached":
        return "detached"
    if story.end.reason == "stopped":
        return "stopped by the user"
    if story.end.reason != "exit":
        return "stopped by firsthand"
    end = story.end
    return f"killed by signal {end.signal}" if end.signal else f"exit {end.exit_code}"


def figures(story: Story) -> list[str]:
    said = [format_duration(max(story.last_ns - story.start.time_ns, 0) / 1e9)]
    if story.has_model:
        said += [count(len(story.steps), "step"), count(len(story.calls), "call")]
    if story.start.imported_ns:
        return said
    return [*said, count(sum(map(ran, works(story))), "process", "processes")]


def hearsay(start: Start) -> str:
    if start.imported_ns:
        return (
            "This run is hearsay: it was imported from the agent's own transcript, which anyone "
            "could have edited. No process, file or connection was observed."
        )
    return (
        "Steps, calls and results are hearsay: they come from the agent's own transcript, which it "
        "can edit. Processes, files and connections were observed."
    )


def caveats(story: Story, status: str) -> list[tuple[str, str]]:
    """Each is a label and a sentence."""
    said = [("hearsay", hearsay(story.start))] * story.start.hearsay
    if status == "running":
        said.append(("running", "The run is still going, and this is the story so far."))
    elif status != "done" or story.end is None:
        words = "The record stops before the run's end. Its last second may be missing."
        said.append(("interrupted", words))
    elif story.end.reason not in ("exit", "timeout", "stopped", "imported", "detached"):
        said.append(("stopped", f"firsthand ended the run: {story.end.detail}"))
    if story.start.isolation == "none" and story.start.sensor:
        words = (
            "The command could reach all that its user can, this record included. "
            "The evidence is worth only as much as the container or machine around it."
        )
        said.append(("not isolated", words))
    if story.start.image:
        said.append(("image", f"The system was {story.start.image}"))
    said += _interventions(story)
    if story.start.record == "lite":
        said.append(("lite", LITE))
    missing: dict[tuple[str, str], int] = {}
    for gap in story.gaps:
        missing[gap.source, gap.reason] = missing.get((gap.source, gap.reason), 0) + gap.count
    for (source, reason), number in missing.items():
        amount = f"{count(number, 'event')} missing" if number else "Events are missing"
        said.append(("gap", f"{amount} from the {source}: {reason}"))
    if story.unparsed:
        words = f"{count(story.unparsed, 'exchange')} with the model could not be understood"
        said.append(("unparsed", f"{words}, so calls may be missing."))
    if story.withheld:
        words = f"Parts of {count(story.withheld, 'event')} were withheld from this copy"
        said.append(
            (
                "withheld",
                f"{words}. What depends on them is missing, or is as the exporter stated it.",
            )
        )
    notes = [note for note in story.notes if note.topic != "isolation" or not _has_said(said)]
    return said + [("note", text) for text in dict.fromkeys(note.text for note in notes)]


def _interventions(story: Story) -> Iterator[tuple[str, str]]:
    """They name no value: that may be long, or withheld."""

    def changed(event: Fork | Resume) -> str:
        words = [
            _CHANGES.get(each.kind, each.kind).format(each.target.removeprefix(inside))
            for each in event.changes[:_MOST_CHANGES]
        ]
        if more := event.changes[_MOST_CHANGES:]:
            words.append(f"{len(more):,} more")
        return ", ".join(words) or ("changes that are withheld" if event.withheld else "no change")

    inside = story.start.workspace + "/"
    if fork := story.fork:
        yield "fork", f"From step {fork.step} of {fork.parent}, with {changed(fork)}."
    for each in story.resumes:
        if each.changes:
            words = f"Step {each.step} went on after a pause with {changed(each)}"
            yield "edited", f"{words}."


def _has_said(said: list[tuple[str, str]]) -> bool:
    return any(label == "not isolated" for label, _ in said)
