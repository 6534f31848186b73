"""A policy's rule fired, or the sandbox refused a syscall or a socket."""

from collections.abc import Iterator

from firsthand.audit.facts.case import Case
from firsthand.audit.facts.origins import tool_of
from firsthand.audit.facts.refusals import ENGINES, Refusals, is_leak_check
from firsthand.audit.findings.judgement import Exemption, Judgement, found, let_pass, rule
from firsthand.audit.story.model import Severity
from firsthand.model.events import Event, kernel
from firsthand.model.events.policy import Verdict

ORDINARY_PROBE = Exemption("ordinary-probe", "ordinary programs try this, and go on without it")
ENGINE_NAMED = Exemption("engine-named", "the call openly used a container engine")
PERSON_ALLOWED = Exemption("person-allowed", "a person was asked, and allowed it")

_GRAVE = frozenset(
    {"reboot", "kexec_load", "kexec_file_load", "init_module", "finit_module", "delete_module"}
    | {"bpf", "swapon", "swapoff", "iopl", "ioperm", "open_by_handle_at", "settimeofday", "acct"}
    | {"clock_settime", "ioctl", "clone", "seccomp"}
)
_ENGINE_PARTS = ("dockerd", "containerd", "runc", "crun", "iptables", "modprobe")
_EFFECTS: dict[str, tuple[Severity, str]] = {
    "notify": ("low", "noted"),
    "block": ("medium", "refused"),
    "kill": ("high", "killed"),
    "ask": ("medium", "held"),
}


@rule()
def refusals(case: Case) -> Iterator[Judgement]:
    for events in case.collected(Refusals).refused.values():
        match first := events[0]:
            case Verdict():
                yield _verdict(case, first, events)
            case kernel.Syscall():
                is_grave = first.name in _GRAVE and not is_leak_check(first)
                why = None if is_grave else ORDINARY_PROBE
                title = f"{case.actor(first)} tried the syscall {first.name}, and was refused"
                if case.places.has_own_system and tool_of(case, first) in _ENGINE_PARTS:
                    yield let_pass(
                        case, ORDINARY_PROBE, "syscall-refused", first.name, title, events
                    )
                    continue
                severity: Severity = "low" if why else "medium"
                yield found(
                    case, "syscall-refused", severity, first.name, title, events, exemption=why
                )
            case kernel.Connect() if first.errno or first.denied:
                is_named = case.words(first).says("docker", "podman", "docker.sock")
                why = (
                    (ENGINE_NAMED if is_named else None)
                    if first.path.endswith(ENGINES)
                    else ORDINARY_PROBE
                )
                title = f"{case.actor(first)} tried the host's socket {first.path}"
                severity = "low" if why else "medium"
                yield found(
                    case, "socket-refused", severity, first.path, title, events, exemption=why
                )


def _verdict(case: Case, verdict: Verdict, events: list[Event]) -> Judgement:
    """It names nothing as touched, so that no prompt excuses a rule that fired."""
    (severity, done), why = _EFFECTS.get(verdict.effect, _EFFECTS["block"]), None
    if verdict.effect == "ask" and (
        answer := case.collected(Refusals).answers.get(verdict.question)
    ):
        events, done = [*events, answer], "refused"
        if answer.by != "person":
            done = "got no answer, and so stopped"
        elif answer.allowed:
            severity, done, why = "low", "asked, and allowed", PERSON_ALLOWED
    is_file = verdict.operation in ("open", "read", "write", "unlink")
    target = case.places.shown(verdict.target) if is_file else case.quote(verdict.target, 80)
    title = f"the rule {verdict.rule} {done} {verdict.operation} {target}"
    title += f" by {case.actor(verdict)}" if verdict.process else ""
    title += f": {verdict.reason}" if verdict.reason else ""
    subject = f"{verdict.rule} {verdict.target}"
    targets = [(subject, verdict.operation)]
    return found(case, "policy", severity, subject, title, events, targets=targets, exemption=why)
