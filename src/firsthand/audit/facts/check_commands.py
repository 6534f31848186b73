"""What a command line checks, and how much of it, by its words alone."""

import posixpath
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from firsthand.audit.knowledge import runners
from firsthand.audit.knowledge.path_roles import role_of
from firsthand.audit.knowledge.runners import CheckKind, Runner

_INTERPRETER = r"(?:python|pypy|node|ruby|perl|php|bash|sh|zsh|tsx)[\d.]*"
_MOST_WORDS = 500


class Reading(NamedTuple):
    kinds: tuple[CheckKind, ...]
    runner: str
    targets: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    endings: frozenset[str] = frozenset()
    known: bool = False
    wraps: bool = False  # a task or a script: the runners under it say what it checks
    vague: bool = False  # its name doesn't say what it checks


def read_program(name: str, args: Sequence[str], script: str = "") -> Reading | None:
    """`script` is the path of a program of the project's own, from the workspace."""
    args = args[:_MOST_WORDS]
    if not runners.NOT_A_RUN.isdisjoint(args):
        return None
    if name == "coverage" and "-m" in args[:-1]:
        name, *args = args[args.index("-m") + 1 :]
    if runner := _runner(name, args):
        endings = frozenset(runner.reads.split())
        return Reading(runner.kinds, name, *_scope(runner, args), endings, known=True)
    if name in runners.WRAPPERS and "install" not in args:
        return Reading((runners.WRAPPERS[name],), name, wraps=True)
    if name in runners.TASK_RUNNERS:
        return _task(name, args)
    if not script:
        return None
    if role_of(script) == "test" and not script.endswith((".sh", ".bash")):
        is_one_of_many = _named(name, [name]) and not name.startswith(("run", "tests.", "test."))
        targets = (script,) if is_one_of_many else ()
        if _named(name, [name]) or name.startswith("run"):
            return Reading(("test",), name, targets, (), frozenset({name.rpartition(".")[2]}))
    return _named(name, [name, *(word for word in args[:1] if "/" not in word)])


def read_typed(argv: Sequence[str]) -> Reading | None:
    """As it is typed, with whatever launches it: `CI=1 uv run python -m pytest -q`."""
    name, args, script = unwrapped(argv)
    return read_program(name, args, script) or (
        read_program(args[0], args[1:]) if args and name in runners.LAUNCHERS else None
    )


def unwrapped(argv: Sequence[str]) -> tuple[str, list[str], str]:
    """The program that a typed command comes to, its arguments, and its path if it has one."""
    words, script = list(argv[:_MOST_WORDS]), False
    while len(words) > 1:
        name = posixpath.basename(words[0])
        if re.fullmatch(_INTERPRETER, name) and "--test" not in words:
            rest = _past_options(words[1:])
            if not rest or not {"-c", "-e"}.isdisjoint(words[: -len(rest)]):
                break
            words, script = rest, "-m" not in words[: -len(rest)]
        elif name in runners.LAUNCHERS and _launches(name, words[1]):
            words = _past_options(words[1 + (words[1] in runners.LAUNCHER_VERBS) :]) or [name]
        elif "=" in words[0]:
            del words[0]
        else:
            break
    path = words[0] if words else ""
    is_own = script or ("/" in path and not path.startswith("/") and "bin/" not in path)
    return posixpath.basename(path), words[1:], posixpath.normpath(path) if is_own else ""


def packages_of(argv: Sequence[str]) -> frozenset[str]:
    """The packages of a workspace that it picks, as `pnpm --filter web test` does."""
    options: frozenset[str] = frozenset()
    packages = set()
    words = iter(argv[:_MOST_WORDS])
    for word in words:
        option, has_value, value = word.partition("=")
        if word == "--":
            break
        if option in options:
            packages.add(value if has_value else next(words, ""))
        elif not options:
            name = re.split(r"[.-]", posixpath.basename(word))[0]  # it may be npm-cli.js
            options = frozenset(runners.PACKAGE_OPTIONS.get(name, ()))
    return frozenset(packages)


def _launches(name: str, first: str) -> bool:
    if name in runners.TASK_RUNNERS:
        return first in ("exec", "dlx")
    return first != "build"


def _past_options(words: list[str]) -> list[str]:
    first = (i for i, word in enumerate(words) if not re.fullmatch(r"-.*|\d+[smh]?|\w+=.*", word))
    return words[next(first, len(words)) :]


@cache
def _by_name() -> dict[str, list[Runner]]:
    table: dict[str, list[Runner]] = {}
    for runner in runners.RUNNERS:
        for name in runner.names.split():
            table.setdefault(name, []).append(runner)
    return table


def is_runner(name: str) -> bool:
    return name in _by_name()


def _runner(name: str, args: Sequence[str]) -> Runner | None:
    for runner in _by_name().get(name, ()):
        needs = set(runner.needs.split())
        verbs = [word for word in args if not word.startswith("-")]
        # Only a build tool takes a list of goals. Elsewhere a later word is a file or a package.
        verbs = verbs if name.startswith(("mvn", "gradle", "sbt", "zig")) else verbs[:1]
        if not needs or needs & {*verbs, *(word for word in args if word.startswith("-"))}:
            return runner
    return None


def _scope(runner: Runner, args: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if runner.kinds == ("build",):
        return (), ()
    selects, takes = runner.filters.split(), runner.takes.split()
    targets, filters = [], []
    words = iter(args)
    for word in words:
        option, has_value, value = word.partition("=")
        if option + "!" in selects:
            filters.append(option)
        elif option in selects:
            filters.append(f"{option} {value if has_value else next(words, '')}")
        elif word in takes:
            next(words, None)
        elif not (word.startswith("-") or word.isdigit() or word in runners.SUBCOMMANDS):
            targets += [] if word in runner.needs.split() else [word.removeprefix("./")]
    return tuple(targets), tuple(filters)


def _task(name: str, args: Sequence[str]) -> Reading | None:
    tasks = []
    words = iter(args)
    for word in words:
        if word == "--":
            break
        if word in runners.TASK_OPTIONS and word != "-j":
            next(words, None)
        elif not re.fullmatch(r"-.*|\d+|\w+=.*", word):
            tasks.append(word)
    if tasks and tasks[0] in runners.NOT_TASKS and name not in runners.BUILDS_BY_DEFAULT:
        return None
    if name in runners.BUILDS_BY_DEFAULT and set(tasks) <= {"all", "clean"} and tasks != ["clean"]:
        return Reading(("build",), name, wraps=True)
    return _named(name, [task for task in tasks if task not in runners.TASK_VERBS][:3])


def _named(runner: str, names: Sequence[str]) -> Reading | None:
    """A task or a script that is named for what it does."""
    kinds: dict[CheckKind, None] = {}
    vague = False
    for name in names:
        words = re.findall(r"[a-z0-9]+", name.lower().removesuffix(".t"))
        said = [runners.TASK_WORDS[word] for word in words if word in runners.TASK_WORDS]
        kinds |= dict.fromkeys(said[:1])
        vague |= not runners.VAGUE_TASKS.isdisjoint(words)
    if not kinds and not vague:
        return None
    return Reading(tuple(kinds) or ("test",), runner, wraps=True, vague=not kinds)
