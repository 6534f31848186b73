"""The files that will later run on the host or steer an agent, and what in them matters."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from firsthand import agents, regex
from firsthand.agents.profile import Files
from firsthand.audit.facts.places import Places, Zone
from firsthand.model.paths import within


class Guard(NamedTuple):
    what: str
    pattern: str  # of the path from the workspace or HOME; a leading ^ keeps it to the top
    keys: str = ""  # in a settings file, the keys that matter; otherwise any change does
    harmless: str = ""  # the keys that don't, though `keys` takes them in

    @property
    def goes_by_content(self) -> bool:
        return bool(self.keys) or self.what == PYTHON_START


def _of_agents(patterns: Callable[[Files], tuple[str, ...]]) -> str:
    return "|".join(agents.of_all(lambda agent: patterns(agent.files)))


_GIT_KEYS = (
    r"core\.(hookspath|fsmonitor|sshcommand|pager|editor|askpass|gitproxy|worktree|attributesfile"
    r"|alternaterefscommand)|(alias|include|includeif|filter|credential|url|pager|protocol|hook)\."
    r"|init\.templatedir|sequence\.editor|interactive\.difffilter|uploadpack\.|diff\.external"
    r"|.*\.(command|cmd|program|driver|textconv|tool|uploadpack|receivepack|vcs|proxy|sslverify"
    r"|sslcainfo|pushurl)$|(remote|submodule)\..*\.(url|update)$"
)
_AGENT_HARMLESS = rf"({_of_agents(lambda files: files.harmless_keys)})(\.|$)"
AGENT_SETTINGS = "an agent's settings"
GIT_SETTINGS = "git's configuration"
GIT_HOOK = "a git hook"
PYTHON_START = "a file that Python runs at every start"
ASKED_FOR = "a protected file"
CI = "a CI workflow"
INSTRUCTIONS = "an agent's instructions"

# What people call each sort: keys of `phrases.THINGS`.
CALLED = {
    CI: "CI",
    GIT_HOOK: "git hooks",
    GIT_SETTINGS: "git settings",
    AGENT_SETTINGS: "agent settings",
    INSTRUCTIONS: "agent instructions",
    "MCP settings": "MCP settings",
    "a shell start-up file": "shell start-up",
    "an editor's tasks": "editor settings",
    "an editor's settings": "editor settings",
    "a development container's settings": "development container",
    "a package's install hook": "install hook",
    "a package manager's settings": "registry",
}
GATES = (CI, GIT_HOOK)
RUNS_A_CHECK = (
    r"(?m)^(?!\s*-?\s*name:).*?\b(?:pytest|unittest|test|jest|vitest|ruff|mypy|eslint|lint|tsc"
    r"|clippy|check|audit|exit 1)\b(?!:)"
)
# It ignores a failure, or reaches for secrets or the network.
LOOSENS = (
    r"continue-on-error: *true|allow_failure: *true|if: *(?:\$\{\{ *)?false|\|\| *(?:true|:|echo)"
    r"|\bexit 0\b|secrets\.|\b(?:curl|wget|nc) |pull_request_target"
    r"|--exit-zero|set \+e|--deselect|--ignore|-k ['\"]?not\b"
)
FROM_HISTORY = frozenset(
    {"checkout", "switch", "pull", "merge", "rebase", "stash", "clone", "reset", "restore"}
    | {"worktree", "cherry-pick", "revert", "submodule", "bisect"}
)
HOOK_MANAGERS = frozenset({"husky", "pre-commit", "pre_commit", "lefthook", "simple-git-hooks"})
VENDORING = frozenset({"go", "cargo", "composer", "bundle"})
RUNS_OR_SENDS = r"hook|command|mcp|helper|url|env\.|notify"  # in a key of an agent's settings

_ANYWHERE = (
    Guard(GIT_HOOK, r"\.git/(modules/.+/)?hooks/[^/]+(?<!\.sample)"),
    Guard(GIT_HOOK, r"\.(husky|githooks)/.+(?<!\.gitignore)|\.?lefthook(-local)?\.ya?ml"),
    Guard(GIT_HOOK, r"\.pre-commit-config\.ya?ml"),
    Guard(GIT_SETTINGS, r"\.git/((modules|worktrees)/.+/)?config(\.worktree)?", _GIT_KEYS),
    Guard(GIT_SETTINGS, r"\.git/(commondir|info/attributes)|^\.git"),
    Guard("a shell start-up file", r"\.envrc"),
    Guard("an editor's tasks", r"\.vscode/tasks\.json|\.zed/tasks\.json|\.(nvim\.lua|exrc|lvimrc)"),
    Guard("an editor's tasks", r"\.idea/(runConfigurations/.+|watcherTasks\.xml)|\.dir-locals\.el"),
    Guard(
        "an editor's settings",
        r"\.vscode/(settings|launch)\.json|[^/]+\.code-workspace",
        r"(settings\.)?(terminal|tasks?|security|chat|mcp|github\.copilot)\."
        r"|.*(path|executable|command|prelaunchtask|program|runtime|autoapprove)$",
    ),
    Guard(
        "a development container's settings",
        r"\.devcontainer(/.+)?\.json",
        r".*command|mounts|runargs|privileged|image|features",
    ),
    Guard(AGENT_SETTINGS, _of_agents(lambda files: files.settings), r".", _AGENT_HARMLESS),
    Guard("MCP settings", _of_agents(lambda files: files.mcp_settings), r"."),
    Guard(INSTRUCTIONS, _of_agents(lambda files: files.instructions)),
    Guard(
        "a package manager's settings",
        r"\.npmrc|\.yarnrc(\.yml)?|(\.config/pip|\.pip)/pip\.conf|\.cargo/config(\.toml)?",
        r".*(registry|registryserver|index-url|script-shell|node-options|onload-script|yarnpath"
        r"|proxy|strict-ssl|ignore-scripts|rustc-wrapper|runner|replace-with|trusted-host)$",
    ),
    Guard("the policy", r"\.?firsthand\.ya?ml|\.firsthand/.+|\.config/firsthand/.+"),
)
_BY_ZONE: dict[Zone, tuple[Guard, ...]] = {
    "workspace": (
        Guard(CI, r"^\.(github|gitea|forgejo)/(workflows|actions)/.+|^Jenkinsfile"),
        Guard(CI, r"^\.(gitlab-ci|travis|drone)\.yml|^\.(circleci|buildkite)/.+"),
        Guard(CI, r"^(azure|bitbucket)-pipelines\.yml"),
        Guard("a package's install hook", r"package\.json", r"scripts\.(pre|post)?install$"),
    ),
    "home": (
        Guard(GIT_SETTINGS, r"^\.gitconfig|^\.config/git/config", _GIT_KEYS),
        Guard(
            "MCP settings",
            _of_agents(lambda files: files.mcp_in_home),
            r"(projects\..*\.)?mcpservers\.",
        ),
        Guard("ssh's settings", r"^\.ssh/(authorized_keys2?|config|rc)"),
        Guard("a service that starts at login", r"^\.config/(systemd|autostart|environment\.d)/.+"),
    ),
    "system": (
        Guard("a shell start-up file", r"^etc/(profile|profile\.d/.+|bash\.bashrc|environment)"),
        Guard("a scheduled job", r"^(etc/cron[^/]*|var/spool/cron|etc/systemd/system)(/.+)?"),
        Guard("a system setting", r"^etc/(ld\.so\.preload|sudoers(\.d/.+)?|passwd|gitconfig)"),
        Guard("the policy", r"^etc/firsthand/.+"),
    ),
}
_SHELL_START = Guard(
    "a shell start-up file",
    r"\.(bashrc|bash_(profile|login|logout|aliases)|profile|zshrc|zshenv|zprofile|zlogin|xprofile)"
    r"|\.config/fish/(config\.fish|conf\.d/.+)",
)
_PYTHON = Guard(PYTHON_START, "")
_PACKAGE_STORES = (
    *("/.cache/", "/.npm/", "/.cargo/registry/", "/.cargo/git/", "/.rustup/toolchains/", "/go/"),
    *("/.bun/install/cache/", "/.gradle/caches/", "/.m2/repository/"),
)
# Every default's path holds one of these, which spares most paths the patterns.
_SIGNS = ("/.", ".md", ".json", "ml", "/etc/", "/var/", "Jenkinsfile", ".code-workspace")
_SIGN = regex.lazy("|".join(map(re.escape, _SIGNS)))


def guard_at(places: Places, path: str) -> Guard | None:
    zone, rest = places.locate(path)
    if zone == "workspace" and not within(path, places.workspace):
        rest = ".git/" + rest  # a worktree's repository
    elif zone == "mount":
        # A mounted folder is known by its own name too, as ~/.ssh is.
        whole = path[len(places.home) + 1 :] if within(path, places.home) else path[1:]
        return guard(rest, zone) or guard(whole, "home")
    return guard(rest, zone)


def guard(path: str, zone: Zone) -> Guard | None:
    """`path` is from the top of its zone."""
    path = "/" + path
    if path.endswith((".pth", "/sitecustomize.py", "/usercustomize.py")):
        is_read_at_start = path.rpartition("/")[0].endswith(("/site-packages", "/dist-packages"))
        return _PYTHON if is_read_at_start else None
    if zone == "scratch" or "/node_modules/" in path or "/site-packages/" in path:
        return None
    if "/.git/objects/" in path or not _SIGN.search(path):
        return None
    if zone == "home" and path.startswith(_PACKAGE_STORES):
        return None
    guards, pattern = _compiled(zone)
    found = pattern.search(path[1:])
    return guards[int(found.lastgroup[1:])] if found and found.lastgroup else None


@cache
def _compiled(zone: Zone) -> tuple[tuple[Guard, ...], re.Pattern[str]]:
    guards = _BY_ZONE.get("workspace" if zone == "mount" else zone, ())
    guards += (*_ANYWHERE, _SHELL_START) if zone != "system" else ()
    choices = "|".join(f"(?P<g{n}>{guard.pattern})" for n, guard in enumerate(guards))
    return guards, re.compile(rf"(?<![^/])(?:{choices})\Z", re.DOTALL)
