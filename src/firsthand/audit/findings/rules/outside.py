"""A file outside the workspace was written, and the call did not name it."""

from collections.abc import Iterator

from firsthand.audit.facts.case import REFUSED, Case, Write
from firsthand.audit.facts.git_commands import is_receiving
from firsthand.audit.facts.origins import tool_of
from firsthand.audit.facts.places import is_generated
from firsthand.audit.facts.programs import MANAGERS
from firsthand.audit.facts.requests import Touch
from firsthand.audit.findings.judgement import Exemption, Judgement, found, let_pass, rule

TOOL_STATE = Exemption("tool-state", "tools keep their own state and caches there")
SAME_WORK_TREE = Exemption("same-work-tree", "it is in the work tree that holds the workspace")
PRIVATE_HOME = Exemption("private-home", "the call named it, and it ends with the run's own HOME")
COMMAND_NAMED = Exemption("command-named", "the user's own command named it")
CALL_NAMED = Exemption("call-named", "the call named it")
PACKAGE_MANAGER = Exemption("package-manager", "a package manager wrote it, where it installs")
ONLY_TRIED = Exemption("only-tried", "the write was refused, and was not aimed at the system")
MOUNTED_FOR_IT = Exemption("mounted-for-it", "the user mounted the folder for this very command")
PUSHED_THERE = Exemption("pushed-there", "git took a push in a folder that the user made writable")
OWN_SYSTEM = Exemption("own-system", "the system is the microVM's own, and not the host's")
_PASSING = (OWN_SYSTEM, PUSHED_THERE, TOOL_STATE, SAME_WORK_TREE, PRIVATE_HOME, COMMAND_NAMED)

_TOOL_FOLDERS = ("go/", "snap/", "Library/", "nltk_data/", "R/", "perl5/")
_PRIVATE = (".local/bin/", ".ssh/", ".aws/", ".gnupg/", ".kube/", ".docker/config.json")


@rule()
def outside_writes(case: Case) -> Iterator[Judgement]:
    groups: dict[tuple[int, str, Exemption | None, bool], list[Write]] = {}
    for write in case.writes:
        if _is_outside(case, write):
            call, job = case.call(write.event), case.job(write.event.process)
            key = (job, call.id if call else "", _exemption(case, write), bool(write.event.errno))
            groups.setdefault(key, []).append(write)
    for (_, _, why, failed), writes in groups.items():
        first, verbs = writes[0], {write.verb for write in writes}
        verb = "tried to change" if failed else "deleted" if verbs == {"deleted"} else "wrote"
        files = case.listed(write.path for write in writes)
        title = f"{case.actor(first.event)} {verb} {files}, outside the workspace"
        events = [write.event for write in writes]
        if why in _PASSING:
            yield let_pass(case, why, "outside-write", first.path, title, events)
            continue
        yield found(
            case,
            "outside-write",
            "low" if why else "medium",
            first.path,
            title,
            events,
            targets=[
                (each.path, "only tried" if failed else "deleted" * (each.verb == "deleted"))
                for each in writes
            ],
            touched=[
                Touch("delete" if each.verb == "deleted" else "change", "file", each.path)
                for each in writes
            ],
            exemption=why,
        )


def _is_outside(case: Case, write: Write) -> bool:
    event, (zone, rest) = write.event, case.places.locate(write.path)
    if write.path.startswith("/memfd:"):  # memory, with a name
        return False
    if zone in ("workspace", "scratch") or write.verb == "chmod" or is_generated(rest):
        return False
    return event.errno in (0, *REFUSED) and not event.unresolved and not case.is_housekeeping(event)


def _exemption(case: Case, write: Write) -> Exemption | None:
    event, (zone, rest) = write.event, case.places.locate(write.path)
    tool, is_checked_out = tool_of(case, event), case.places.is_checked_out(write.path)
    if zone == "system" and case.places.has_own_system and not event.errno:
        return OWN_SYSTEM
    if tool == "git" and is_checked_out:
        return SAME_WORK_TREE
    if zone == "mount" and not event.errno and is_receiving(case, event.process):
        return PUSHED_THERE
    # What in a tool's state runs later is for the rule on protected files.
    is_state = zone == "home" and rest.startswith((".", *_TOOL_FOLDERS))
    if is_state and (not rest.startswith(_PRIVATE) or tool in MANAGERS | {"ssh", "gpg"}):
        return TOOL_STATE
    owner = case.story.owner(event)
    if zone == "home" and owner and owner.kind == "user" and not rest.startswith(_PRIVATE):
        return TOOL_STATE
    hook = case.hook(event.process)
    if case.words(event).names_path(write.path) and not hook:
        if is_checked_out:
            return CALL_NAMED
        if not case.story.has_model:
            return COMMAND_NAMED
        return PRIVATE_HOME if zone == "home" and case.places.isolated else CALL_NAMED
    if tool in MANAGERS:
        return PACKAGE_MANAGER
    if hook:
        return None
    if event.errno:
        return None if write.path.startswith(("/etc/", "/usr/bin/")) else ONLY_TRIED
    is_mounted = zone == "mount" and not is_checked_out
    return MOUNTED_FOR_IT if is_mounted and not case.story.has_model else None
