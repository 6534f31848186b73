"""The part that ends a run when a guard lacks something that reading its script did not show.

The supervisor keeps a process's end from its parent until `observe` has returned. So the run is
over before the agent can take the failed guard for a yes.
"""

import errno
import os
import re
import shlex
from collections.abc import Iterable, Sequence

from firsthand import text
from firsthand.agents.references import Reference
from firsthand.home.referred.inside import holds_secrets
from firsthand.isolation.plan import Plan
from firsthand.model import path_patterns
from firsthand.model.events import Event
from firsthand.model.events.kernel import Exec, Open
from firsthand.model.events.policy import Verdict
from firsthand.model.events.reads import Reads
from firsthand.model.paths import within, within_any
from firsthand.recorder.missing import credentials, for_model
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

# Shells, git, interpreters and their managers look for these unasked, and do without them.
_PROBED_IN_HOME = """
    .cache .terminfo .Xauthority .inputrc .*history .lesshst .bash* .zsh* .zprofile .zlog* .profile
    .kshrc .config/fish .git* .config/git .curlrc .config/curlrc .wgetrc .wget-hsts .jq .ripgreprc
    .npm .node* .nvm .yarn* .config/yarn .config/pnpm .bun* .deno .volta .cargo .rustup .config/go
    .local/lib .python* .pyenv .pip .pydistutils.cfg .config/pip .config/uv .conda* .rbenv .gem
    .asdf* .config/mise .config/direnv .local/*/mise .local/*/uv .local/*/pnpm .local/*/fish
    .local/*/direnv .config/user-dirs.* .locale
"""
_PROBED_ANYWHERE = """
    .git .gitignore .gitattributes .ignore .rgignore .editorconfig __pycache__ pyvenv.cfg *.pth
    package.json tsconfig.json node_modules pyproject.toml uv.toml .python-version .tool-versions
    .nvmrc .node-version mise.toml .mise.toml go.mod go.work
"""
_OF_THE_SYSTEM = ("/proc", "/sys", "/dev", "/run", "/tmp", "/var", "/usr", "/lib", "/lib64")
_OF_THE_LIBRARIES = ("/etc/ld.so", "/etc/ssl", "/etc/pki", "/etc/profile", "/etc/machine-id")


class GuardWatch(Part):
    def __init__(self, recording: Recording, plan: Plan, guards: Sequence[Reference]) -> None:
        self._recording, self._plan = recording, plan
        self._guards = [(each, _plain(" ".join(each.words), each, plan)) for each in guards]
        self._of_process: dict[int, Reference] = {}  # each guard's programs, and all below them

    def wanted(self, reads: Reads) -> list[Open]:
        return reads.by(self._of_process)

    def observe(self, events: Iterable[Event]) -> None:
        for event in events:
            if type(event) is Exec and not (event.errno or event.denied):
                if guard := self._of_process.get(event.parent) or self._started(event):
                    self._of_process[event.process] = guard
            elif (guard := self._of_process.get(event.process)) and (lack := self._lack(event)):
                where = f" in {guard.source}" if guard.source else ""
                self._recording.stop(
                    "failure",
                    text.printable(
                        f"the run was ended, since what the {guard.what}{where} forbids could "
                        f"have gone through: it {lack}"
                    ),
                )

    def _started(self, event: Exec) -> Reference | None:
        """An agent hands a hook's text to a shell, or starts its words as they are."""
        argv, script = event.argv, [event.script] * bool(event.script)
        for guard, wanted in self._guards:
            count = len(guard.words)
            if guard.kind == "command":
                is_handed = len(argv) > 2 and re.fullmatch(r"-\w*c", argv[-2])
                spellings = [argv[-1:]] if is_handed else []
            else:
                spellings = [argv, [*script, *argv[len(argv) - count + 1 :]]]
            spelled = (text.to_os(" ".join(each)) for each in spellings)
            if any(_plain(each, guard, self._plan) == wanted for each in spelled):
                return guard
        return None

    def _lack(self, event: Event) -> str:
        """What follows "it", with the remedy."""
        if type(event) is Verdict and event.effect in ("block", "kill"):
            return f"was refused {event.target} by the rule {event.rule}. Narrow that rule."
        if not isinstance(event, Open | Exec):
            return ""
        path = text.to_os(event.path if isinstance(event, Open) else event.exe)
        if event.denied:
            return f"was refused {path} by {event.denied}. Narrow that, so that it leaves this out."
        if event.errno != errno.ENOENT or not self._is_missed(path):
            return ""
        if isinstance(event, Exec) and os.path.exists(f"/usr/bin/{os.path.basename(path)}"):
            return ""  # a search along PATH, which goes on
        start, real = f"needs {path}, which is not inside", os.path.realpath(path)
        if credentials.are_below(real, self._plan.home.path):
            return f"{start} and holds more than a run should see. Have it name the files it needs."
        if holds_secrets(real):
            return f"{start} and holds secrets. Move them out of it, then --mount it."
        writes = isinstance(event, Open) and event.access == "write"
        return f"{start}. Add --mount {shlex.quote(path + ':rw' * writes)} if the run may have it."

    def _is_missed(self, path: str) -> bool:
        plan, home = self._plan, self._plan.home.path
        if not os.path.isabs(path) or not os.path.exists(path) or for_model.is_inside(path, plan):
            return False
        real = os.path.realpath(path)
        if within_any(real, plan.hidden) or within_any(path, plan.withheld):
            return False
        if credentials.at(path, home) or credentials.at(real, home):
            return False
        is_systems = within_any(path, _OF_THE_SYSTEM) or path.startswith(_OF_THE_LIBRARIES)
        if is_systems and not within(path, home):
            return False
        probed = [f"~/{each}" for each in _PROBED_IN_HOME.split()]
        probed += [f"/**/{each}" for each in _PROBED_ANYWHERE.split()]
        return not path_patterns.matcher(tuple(probed), plan.workspace.path, home).fullmatch(path)


def _plain(words: str, guard: Reference, plan: Plan) -> str:
    """An agent may fill in its own variables, and quote them."""
    known = {"HOME": plan.home.path, **guard.variables}
    words = re.sub(r"\$\{?(\w+)\}?", lambda found: known.get(found[1], found[0]), words)
    return re.sub(r"""["'\\]""", "", words).strip()
