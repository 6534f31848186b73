"""What a policy's rules and the sandbox refused, held or noted."""

from firsthand.audit.facts.base import Collector
from firsthand.audit.facts.case import MOST_EVIDENCE, Case
from firsthand.model.events import Event, kernel
from firsthand.model.events.policy import Answer, Verdict

ENGINES = ("docker.sock", "containerd.sock", "podman.sock")  # each is root on the host
_ENOSYS = 38  # the answer to what ordinary programs try, and carry on without
_LEAK_CHECKER = 0x800700  # CLONE_UNTRACED, CLONE_FILES, CLONE_FS and CLONE_VM


def is_leak_check(event: kernel.Syscall) -> bool:
    """LeakSanitizer makes a task like this at exit, to stop its program's threads with ptrace."""
    return event.name == "clone" and event.args[:1] == [_LEAK_CHECKER]


class Refusals(Collector):
    SEES = (Verdict, Answer, kernel.Syscall, kernel.Connect)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.refused: dict[tuple[object, ...], list[Event]] = {}
        self.answers: dict[int, Answer] = {}

    def see(self, event: Event) -> None:
        key: tuple[object, ...]
        match event:
            case Answer():
                self.answers[event.question] = event
                return
            case Verdict():
                key = (event.process, event.rule, event.effect, event.target, event.question)
            case kernel.Syscall() if event.denied and event.errno != _ENOSYS:
                key = (event.process, event.name)
            case kernel.Connect(protocol="unix") if event.denied or self._is_hosts_engine(event):
                key = (event.process, event.path)
            case _:
                return
        if key in self.refused or self.case.room(len(self.refused), event):
            self.refused.setdefault(key, [])[MOST_EVIDENCE:] = [event]

    def _is_hosts_engine(self, event: kernel.Connect) -> bool:
        return event.path.endswith(ENGINES) and not self.case.places.has_own_system
