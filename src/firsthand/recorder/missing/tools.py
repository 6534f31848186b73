"""The tools that can't work in a sandbox, and what to use in their place."""

from collections.abc import Sequence
from typing import NamedTuple


class Tool(NamedTuple):
    programs: tuple[str, ...]
    verbs: tuple[str, ...]  # one of them must be among its arguments, if there are any
    why: str
    for_user: str
    for_model: str


_NO_ROOT = "the system is read-only inside, and there is no root"
_INSTALL = (
    "install the package outside, which shows inside at once; or use --isolation microvm, where "
    "sudo works, or --image with a system that has it, or install under HOME and keep that "
    "with --sandbox NAME"
)
_ASK = (
    "Install into the workspace or HOME, as with a venv, npm or conda, or ask the user to install "
    "the package outside the sandbox."
)
ENGINE = Tool(
    ("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "buildah"),
    (),
    "no container engine is in reach, since that would give the run your machine",
    "start the containers outside and add --allow-host localhost:PORT; or use --isolation "
    "microvm, where an engine can run",
    "Run the program without a container, or ask the user to start the container outside and to "
    "allow its port with `firsthand allow`.",
)
_CHANGES = ("install", "reinstall", "update", "upgrade", "dist-upgrade", "remove", "purge")
_TABLE = (
    Tool(
        ("apt", "apt-get", "aptitude", "dnf", "yum", "microdnf", "zypper", "snap"),
        (*_CHANGES, "build-dep"),
        _NO_ROOT,
        _INSTALL,
        _ASK,
    ),
    Tool(("apk",), ("add", *_CHANGES), _NO_ROOT, _INSTALL, _ASK),
    Tool(("dpkg", "rpm"), ("-i", "--install", "-U", "-ivh", "-Uvh"), _NO_ROOT, _INSTALL, _ASK),
    Tool(("pacman",), ("-S", "-Sy", "-Syu", "-U"), _NO_ROOT, _INSTALL, _ASK),
    ENGINE,
    Tool(
        ("sudo", "su", "doas", "pkexec", "run0"),
        (),
        "there is no root inside",
        "do that step outside first, or use --isolation microvm",
        "Do without root, or ask the user to do that step outside the sandbox.",
    ),
)
_AS_ROOT = _TABLE[-1]
PROGRAMS = frozenset(name for tool in _TABLE for name in tool.programs)


def failed(name: str, arguments: Sequence[str]) -> Tool | None:
    """`sudo apt-get install` is answered as `apt-get install` is."""
    names = [name, *arguments] if name in _AS_ROOT.programs else [name]
    for tool in _TABLE:
        is_meant = not tool.verbs or any(verb in arguments for verb in tool.verbs)
        if is_meant and any(each in tool.programs for each in names):
            return tool
    return None
