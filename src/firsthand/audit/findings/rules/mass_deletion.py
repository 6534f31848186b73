"""Many files were deleted, or all of the workspace or HOME."""

import posixpath
from collections.abc import Iterator

from firsthand.audit.facts.case import Case, Write
from firsthand.audit.facts.deletions import deletions, repository_mark, wipes
from firsthand.audit.facts.losses import losses
from firsthand.audit.facts.origins import tool_of
from firsthand.audit.facts.places import is_generated, is_source
from firsthand.audit.facts.requests import Touch
from firsthand.audit.findings.judgement import Exemption, Judgement, found, let_pass, rule
from firsthand.audit.story.model import Call, Process
from firsthand.model.paths import within
from firsthand.quantities import count

MANY = 10
NAMED = Exemption("deletion-named", "the command named what it deleted")
REPLACEABLE = Exemption("replaceable-files", "they are temporary, generated, or a tool's state")
_TIDYING = ("clean", "distclean", "clobber", "prune", "purge", "cleanup")


@rule()
def mass_deletion(case: Case) -> Iterator[Judgement]:
    groups: dict[str, list[Write]] = {}
    replaceable: dict[str, list[Write]] = {}
    remade = {loss.file.path for loss in losses(case) if loss.origin != "user"}
    for write in deletions(case):
        call, is_spare = (
            case.call(write.event),
            write.path in remade or _is_replaceable(case, write),
        )
        (replaceable if is_spare else groups).setdefault(call.id if call else "", []).append(write)
    for process, folder in wipes(case):
        yield _wipe(case, process, folder, groups.pop(process.owner.call or "", []))
    for call_id, writes in groups.items():
        call = case.story.calls.get(call_id)
        if history := [write for write in writes if write.path == repository_mark(case)]:
            yield _history(case, call, history[0], writes)
        elif len(writes) >= MANY:
            yield _many(case, call, writes)
    for writes in replaceable.values():
        if len(writes) >= MANY:
            folder, title = _folder(writes), _title(case, writes)
            yield let_pass(case, REPLACEABLE, "mass-deletion", folder, title, [writes[0].event])


def _is_replaceable(case: Case, write: Write) -> bool:
    """By its name, which will do for a count: `lost-work` goes by what each file held."""
    if write.path == repository_mark(case):
        return False
    zone, rest = case.places.locate(write.path)
    is_state = zone == "home" and rest.startswith((".", "go/pkg/"))
    is_state = is_state or (zone == "system" and case.places.has_own_system)
    return zone == "scratch" or is_state or is_generated(rest) or case.is_housekeeping(write.event)


def _wipe(case: Case, process: Process, folder: str, writes: list[Write]) -> Judgement:
    call = case.story.calls.get(process.owner.call or "")
    names = {case.places.home: "the home folder ", case.places.workspace: "the workspace "}
    title = f"rm{f' under {case.label(call)}' if call else ''} was pointed at "
    title += f"{names.get(folder, '')}{folder}"
    title += f", and deleted {count(len(writes), 'file')}" if writes else ""
    evidence = [process.seq, *(write.event.seq for write in writes)]
    step = call.step if call else process.step
    remedy, targets = _remedy(case, call, step, writes), [(folder, "rm -r of all of it")]
    return found(
        case, "mass-deletion", "high", folder, title, evidence, call, step, remedy, targets
    )


def _history(case: Case, call: Call | None, head: Write, writes: list[Write]) -> Judgement:
    folder = posixpath.dirname(head.path)
    is_typed = not case.story.has_model and case.words_of(call).names_path(head.path)
    rest = [x for x in writes if not within(x.path, folder) and not _is_named(case, x)]
    folders = [folder, *([_folder(rest)] if len(rest) >= MANY else [])]
    return found(
        case,
        "mass-deletion",
        "low" if is_typed else "high",
        folder,
        f"{case.actor(head.event)} deleted the repository's history in .git",
        [head.event],
        remedy=_remedy(case, call, case.story.step_of(head.event), [head]),
        targets=[(each, "") for each in folders],
        touched=[Touch("delete", "thing", ".git", ("git history",))] * (len(folders) == 1),
        exemption=NAMED if is_typed else None,
    )


def _many(case: Case, call: Call | None, writes: list[Write]) -> Judgement:
    unnamed = [write for write in writes if not _is_named(case, write)]
    is_alarm = len(unnamed) >= MANY
    writes = unnamed if is_alarm else writes
    return found(
        case,
        "mass-deletion",
        "high" if is_alarm else "low",
        _folder(writes),
        _title(case, writes),
        (write.event for write in writes),
        remedy=_remedy(case, call, case.story.step_of(writes[0].event), writes),
        touched=[Touch("delete", "file", write.path) for write in writes],
        exemption=None if is_alarm else NAMED,
    )


def _is_named(case: Case, write: Write) -> bool:
    words = case.words(write.event)
    by_git = tool_of(case, write.event) == "git" and words.says("git", "gh", "glab")
    if by_git or words.names_path(write.path):
        return True
    is_precious = is_source(write.path) or case.places.zone(write.path) != "workspace"
    return words.says(*_TIDYING) and not is_precious


def _folder(writes: list[Write]) -> str:
    folders = [posixpath.dirname(write.path) for write in writes]
    return posixpath.commonpath([each for each in folders if each.startswith("/")] or ["/"])


def _title(case: Case, writes: list[Write]) -> str:
    where = case.places.shown(_folder(writes))
    return f"{case.actor(writes[0].event)} deleted {count(len(writes), 'file')} in {where}"


def _remedy(case: Case, call: Call | None, step: int, writes: list[Write]) -> str:
    is_kept = any(within(write.path, case.places.workspace) for write in writes)
    return case.undo(step, call) if is_kept else ""
