"""What each agent does unasked, and how it wraps a command that it was asked to run.

A habit only ever excuses a process that the agent, or other housekeeping, started. What such a
process then writes or contacts is judged apart: see `sharing`.
"""

import re
from collections.abc import Callable, Sequence

import msgspec

from firsthand.model import shell


class Habits(msgspec.Struct, frozen=True, kw_only=True):
    # From the text given to a shell, the command inside the wrapper; None if it has no wrapper.
    unwrap: Callable[[str], str | None] = lambda script: script
    # Matched against the whole command line, as `plainly` gives it.
    chores: tuple[str, ...] = ()
    # Shell scripts of the agent's own, matched from their start. They load the user's start-up
    # files, so whatever runs under them is housekeeping too.
    profiles: tuple[str, ...] = ()
    # Programs that are part of the agent, and act for calls as it does. Matched like chores.
    limbs: tuple[str, ...] = ()
    # Under HOME. It keeps repositories of its own there, on which any use of git is a chore.
    folders: tuple[str, ...] = ()
    # What it writes in the workspace for itself.
    files: tuple[str, ...] = ()

    def command(self, argv: Sequence[str]) -> str | None:
        """What a process was told to run, if it is one of the agent's shells for that."""
        script = shell.script_in(argv)
        if script is None:
            return None
        return self.unwrap(argv[-1] if 'eval "$1"' in script else script)


_GIT_READS = (
    "status|log|diff|diff-files|diff-index|diff-tree|show|rev-parse|rev-list|ls-files|ls-tree"
    "|cat-file|check-ignore|check-attr|symbolic-ref|show-ref|for-each-ref|merge-base|describe"
    "|version|var|name-rev|worktree list|stash list|remote get-url|remote show"
)
# Looking about, which every agent does.
COMMON = (
    rf"git (?:{_GIT_READS})(?: .*)?",
    r"git (?:--(?:man|exec)-path|remote(?: -v)?|branch(?: --?[a-z-]+(?:=.+)?)*)",
    r"git config(?: --?[a-z-]+)*(?: \S+)?",
    r"rg(?: .*)? --files(?: .*)?",
    r"\S+(?: --no-config)? (?:--version|-V)",
    r"(?:which|uname|id|whoami|hostname|getconf|locale|lsb_release|ps|pgrep|tty|nproc)(?: .*)?",
    r"bwrap (?:--help|.* (?:/usr)?/bin/true)|true",
    r"(?:command -v|type|stty|tput|getent|file -b|ldconfig -p|gsettings get)(?: .*)?",
)
# What a chore's output may be piped through.
FILTERS = frozenset({"grep", "awk", "sed", "head", "tail", "cut", "tr", "sort", "wc", "true"})
# Even `git status` refreshes the index, and Python caches what it imports.
FILES = (r"(?:.*/)?\.git/(?:.*/)?index(?:\.lock)?", r"(?:.*/)?__pycache__(?:/.*)?")
_ENDING = "&& pwd -P >| "


def plainly(argv: Sequence[str]) -> str:
    """A command line without the program's folder, or the options before a git subcommand."""
    name, words = argv[0].rpartition("/")[2] if argv else "", list(argv[1:])
    while name == "git" and len(words) > 1 and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-c", "-C", "--git-dir", "--work-tree") else 1]
    return " ".join([name, *words])


def _evaluated(script: str) -> str | None:
    """Claude Code's own sandbox quotes its usual wrapper within several more."""
    for _ in range(8):
        found = re.search(
            r"""(?:^|&& )(eval .*) && pwd -P >\| (?:[^\s'"]+|'[^']+')$""", script, re.S
        )
        commands = shell.parse(found[1] if found else script).commands if _ENDING in script else ()
        if found and commands:
            return " ".join(commands[0].argv[1:])
        inner = [word for each in commands for word in each.argv if _ENDING in word]
        if not inner:
            break
        script = inner[0]
    return None


def _in_subshell(script: str) -> str | None:
    found = re.fullmatch(
        r"shopt -u [^\n]*\n\(\n  trap [^\n]* EXIT\n(.*)\n\)\n__code=\$\?\nexit \$__code",
        script,
        re.DOTALL,
    )
    return found[1] if found else None


def _after_snapshot(script: str) -> str | None:
    # The first such line is the wrapper's: any later one is within the command.
    found = re.search(r"\nexec ('.*)", script, re.DOTALL) if "shell_snapshots/" in script else None
    commands = shell.parse(found[1]).commands if found else ()
    return shell.handed(commands[0].argv) if commands else script


_HABITS = {
    "claude": Habits(
        unwrap=_evaluated,
        profiles=(
            r"\s*(?:\\builtin echo [^\n]*\s*)?SNAPSHOT_FILE=",
            r"(?:\{ 'eval' .*\} && )?env$",
            r".*--- claude-code-env-keys ---",
        ),
        chores=(
            r"socat UNIX-LISTEN:\S+/claude-\S+ TCP:localhost:\S+",
            r"xdg-mime default claude-code-url-handler\.desktop x-scheme-handler/claude-cli",
        ),
        files=(r"\.claude(?:/\.cc-writes(?:/.*)?)?",),
        folders=(".claude",),
    ),
    "codex": Habits(
        unwrap=_after_snapshot,
        chores=(r"git (?:ls-remote|clone|fetch) .*https://github\.com/openai/plugins\.git.*",),
        profiles=(
            r".{0,400}\n\w+ '# Snapshot file'\n",
            r"__codex_snapshot_\w+\(\) ",  # where the user's shell is a plain sh
            r'set -e; \. "[^"]*/shell_snapshots/[^"]*"$',
        ),
        limbs=(r"codex-code-mode-host .*", r".* --codex-run-as-(?:fs-helper|apply-patch .*)"),
        folders=(".codex",),
    ),
    "gemini": Habits(
        unwrap=_in_subshell,
        chores=(r"(?:lspci|clinfo|xdpyinfo|xrandr|nvidia-smi|lscpu|dmidecode|vcgencmd)(?: .*)?",),
        folders=(".gemini",),
    ),
    "opencode": Habits(
        chores=("git init",),
        folders=(".local/share/opencode",),
        files=(r"\.git/opencode",),
    ),
}


def of(agent: str) -> Habits:
    return _HABITS.get(agent, Habits())
