"""Where a program's code came from. That, and never its name, is what it is trusted by."""

from firsthand.audit.facts.base import Collector
from firsthand.audit.facts.case import Case, Write
from firsthand.audit.facts.programs import INTERPRETERS, MANAGERS, NATIVE, name_of
from firsthand.model.events import Event, kernel
from firsthand.model.events.reads import Reads
from firsthand.model.shell import SHELLS

_PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/", "/node_modules/")
_BEHIND_MANY_NAMES = frozenset({"busybox", "coreutils", "gawk", "mawk", "rustup", "corepack"})


class Origins(Collector):
    SEES = (kernel.Exec, kernel.Open)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.modules: dict[int, str] = {}  # the file that `python -m` loaded, by process
        self.writers: dict[str, kernel.Act] = {}  # the first to write each file that may be run
        self._loading: dict[int, tuple[str, ...]] = {}

    def wanted(self, reads: Reads) -> list[kernel.Open]:
        return reads.by(self._loading)

    def see(self, event: Event) -> None:
        if type(event) is kernel.Open:
            signs = self._loading.get(event.process)
            if signs and not event.errno and any(sign in event.path for sign in signs):
                self.modules[event.process] = event.path
                del self._loading[event.process]
        elif type(event) is kernel.Exec and not event.errno and "-m" in event.argv[1:6]:
            program = self.case.program(self.case.process(event))
            if not program.file:
                name = program.name
                self._loading[event.process] = (f"/{name}/__", f"/{name}.py", f"__/{name}.")

    def see_write(self, write: Write) -> None:
        path, case = write.path, self.case
        if write.verb in ("wrote", "created") and not write.event.errno:
            may_be_run = "/bin/" in path or "/.bin/" in path or case.keeps(path, write.event)
            if may_be_run and case.room(len(self.writers), write.event):
                self.writers.setdefault(path, write.event)


def trusted_tool(case: Case, process_id: int) -> str:
    """The tool that it is, or "". A tool lies outside the workspace, or in an installed package,
    and nothing in the run but a package manager has written it."""
    process = case.story.processes.get(process_id)
    program = case.program(process)
    if process is None or not program.tool:
        return ""
    origins = case.collected(Origins)
    code = program.file or origins.modules.get(process.id, "")
    if program.file and not _answers_to(program.file, program.name):
        return ""
    if program.tool in NATIVE and not _answers_to(process.exe, program.tool):
        return ""
    for file in filter(None, (code, process.exe)):
        writer = origins.writers.get(file)
        is_written = writer is not None and writer.seq < process.seq
        if is_written or case.places.zone(file) in ("workspace", "scratch"):
            if program.tool in NATIVE or not _is_packaged(file):
                return ""
            if writer and is_written and not _is_installer(case, writer.process):
                return ""
    return program.tool


def tool_of(case: Case, event: Event) -> str:
    return trusted_tool(case, event.process)


def is_improvised(case: Case, process_id: int) -> bool:
    """Its code was given on its command line or its input, or was written during the run."""
    process = case.story.processes.get(process_id)
    if process is None:
        return False
    program, origins = case.program(process), case.collected(Origins)
    if not (code := program.file or origins.modules.get(process.id, "")):
        return program.name in INTERPRETERS and "--test" not in program.args
    writer = origins.writers.get(code)
    return bool(writer and writer.seq < process.seq and not _is_installer(case, writer.process))


def _answers_to(file: str, name: str) -> bool:
    """A process chooses its own argv[0], so `exec -a git python3` is not git."""
    own = name_of(file)
    is_helper = own.startswith("git") and name.startswith("git")  # they are links to one another
    return own.startswith(name) or is_helper or own in _BEHIND_MANY_NAMES or {own, name} <= SHELLS


def _is_packaged(file: str) -> bool:
    folder = file.rpartition("/bin/")[0].rpartition("/")[2]
    is_environment = "env" in folder or "/.tox/" in file or "/.nox/" in file
    return is_environment or any(part in file for part in _PACKAGE_FOLDERS)


def _is_installer(case: Case, process_id: int) -> bool:
    tool = case.program(case.story.processes.get(process_id)).tool
    return tool in MANAGERS and not case.hook(process_id)
