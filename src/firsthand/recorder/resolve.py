"""Joins a run's flags, its policy and its parent into its RunSpec. Nothing changes that later."""

from __future__ import annotations

import contextlib
import os
import pwd
import stat
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from firsthand import isolation
from firsthand.errors import FirsthandError
from firsthand.isolation import environment
from firsthand.model import hosts, image_reference
from firsthand.model.options import Options, check_name
from firsthand.model.spec import Parent, RunSpec
from firsthand.recorder.recording import say

if TYPE_CHECKING:
    from firsthand.policy.layers import Settings

_NEED_A_SANDBOX = {
    "mounts": "--mount",
    "review": "--review",
    "publish": "--publish",
    "sandbox": "--sandbox",
    "rootfs": "--rootfs",
    "image": "--image",
}


def resolve(
    flags: Options, policy: Settings | None, parent: Parent | None = None, is_trial: bool = False
) -> RunSpec:
    _check(flags, needs_workspace=not parent)
    workspace, home = _folders(flags, parent)
    joined = _under(policy, flags, parent, is_trial) if policy else flags
    environ = {**os.environ, **environment.asked(os.environ, _for_the_host(joined, parent))}
    if joined.secret_commands:
        from firsthand.recorder import secret_commands

        environ |= secret_commands.fetch(joined, workspace)
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in asdict(replace(joined, workspace=workspace)).items()
    }
    return RunSpec(
        **values,
        parent=parent.run if parent else "",
        rechecks=parent.run if parent and parent.is_rechecked else "",
        image_digest=parent.image_digest if parent and joined.image else "",
        home=home,
        environ=MappingProxyType(environ),
        isolated=isolation.KINDS[joined.isolation].isolates,
        lacks_ssh_agent=bool(policy and policy.options.words.get("ssh_agent"))
        and not (joined.ssh_agent or _has_ssh_agent()),
        if_present=tuple(name for name in ("gpg_agent", "gh_login") if not getattr(flags, name)),
        inside_only=tuple(_inside_only(policy, flags, parent)),
    )


def load_policy(
    flags: Options, files: list[tuple[str, str]], parent: Parent | None = None
) -> Settings | None:
    """`files` are the layers, highest first, each with its file. With none, nothing is imported."""
    if not files:
        if flags.domain:
            raise FirsthandError("--domain needs a policy file", "Name one with --policy.")
        return None
    from firsthand.policy import layers

    return layers.load(*_folders(flags, parent), os.environ, files, flags.domain)


def user_home(environ: Mapping[str, str]) -> str:
    home = environ.get("HOME", "")
    if not os.path.isabs(home):
        with contextlib.suppress(KeyError):
            home = pwd.getpwuid(os.getuid()).pw_dir
    home = os.path.realpath(home or "/")
    return "/home/user" if home == "/" else home


def _for_the_host(options: Options, parent: Parent | None) -> list[str]:
    """A parent's PATH and the like may be its image's, which must not choose the host's files."""
    names = [each.partition("=")[0] for each in options.env] if parent and options.image else []
    of_image = {name for name in names if environment.is_passed(name) or environment.steers(name)}
    return [each for each in options.env if each.partition("=")[0] not in of_image]


def _folders(flags: Options, parent: Parent | None) -> tuple[str, str]:
    if parent:
        return parent.workspace, parent.home
    return os.path.realpath(flags.workspace), user_home(os.environ)


def _under(policy: Settings, flags: Options, parent: Parent | None, is_trial: bool) -> Options:
    joined = _as_far_as_present(policy.apply(flags, is_derived=bool(parent) or is_trial), flags)
    _check(replace(joined, mounts=flags.mounts), needs_workspace=False)
    if joined.hide and not flags.hide and not isolation.KINDS[joined.isolation].isolates:
        raise FirsthandError(
            f"a policy file hides {joined.hide[0]!r}, which takes a sandbox, and "
            f"--isolation {joined.isolation} has none",
            "Run with --isolation namespaces, or take `hide` out of that file. Nothing was run.",
        )
    inside = os.path.join(policy.workspace, "")
    own_files = [path for path in policy.files if path.startswith(inside)]
    joined = replace(joined, protect=[*joined.protect, *own_files])
    if not parent:
        return joined
    # A fork runs unattended and often, so its policy opens no host but the presets.
    granted = {*flags.allow_hosts, *hosts.PRESETS}
    return replace(
        joined,
        allow_hosts=[host for host in joined.allow_hosts if host in granted],
        # The mounts of the parent's policy are among the flags already, less any that are gone.
        mounts=joined.mounts if flags.policy else flags.mounts,
    )


def _as_far_as_present(joined: Options, flags: Options) -> Options:
    """A file speaks for every shell, so what it passes on and this one lacks is no error."""
    given = {each.partition("=")[0] for each in (*joined.secret_commands, *os.environ)}
    unset = [
        x for x in joined.secrets if x not in flags.secrets and x.partition("=")[0] not in given
    ]
    for name in dict.fromkeys(each.partition("=")[0] for each in unset):
        say(f"the policy's secret {name} is not exported, so the run doesn't get it")
    if not isolation.KINDS[joined.isolation].isolates:
        joined = replace(joined, publish=flags.publish, sandbox=flags.sandbox, rootfs="", image="")
    return replace(
        joined,
        env=[each for each in joined.env if "=" in each or each in (*os.environ, *flags.env)],
        secrets=[each for each in joined.secrets if each not in unset],
        ssh_agent=joined.ssh_agent and (flags.ssh_agent or _has_ssh_agent()),
    )


def _has_ssh_agent() -> bool:
    """In tmux, the variable outlives the login that had the agent."""
    with contextlib.suppress(OSError):
        return stat.S_ISSOCK(os.stat(os.environ.get("SSH_AUTH_SOCK", "")).st_mode)
    return False


def _inside_only(policy: Settings | None, flags: Options, parent: Parent | None) -> set[str]:
    """A fork has its parent's variables as flags. With another policy, none can be told apart."""
    of_others = policy.options.env_of_others if policy else set()
    if parent:
        return of_others | set(flags.env if flags.policy else ())
    return of_others - set(flags.env)


def _check(flags: Options, needs_workspace: bool) -> None:
    """What no single part of a run is there to check."""
    if not flags.command or not flags.command[0] or "\0" in "".join(flags.command):
        raise FirsthandError(
            "there is no command to run", "Put it after two dashes: firsthand run -- claude"
        )
    if needs_workspace and not os.path.isdir(flags.workspace):
        raise FirsthandError(f"the workspace {flags.workspace} is not a folder", "Make it first.")
    if min(flags.pids, flags.cpus, flags.tokens) < 0:
        raise FirsthandError("a limit is below zero", "Leave it out to have none.")
    check_name(flags.name)
    if flags.image and flags.rootfs:
        raise FirsthandError(
            "--image and --rootfs both name the system",
            "Leave one of the two out. Nothing was run.",
        )
    if flags.image:
        image_reference.parse(flags.image)
    if flags.record == "lite" and flags.syscalls == "all":
        raise FirsthandError(
            "--record lite leaves out what --syscalls all asks for",
            "Leave one of the two out. Nothing was run.",
        )
    isolation.check(flags.isolation, bool(flags.checkpoints or flags.checkpoint_budget))
    for field, flag in _NEED_A_SANDBOX.items():
        if getattr(flags, field) and not isolation.KINDS[flags.isolation].isolates:
            raise FirsthandError(
                f"{flag} needs a sandbox, and --isolation {flags.isolation} has none",
                "Leave one of the two out. Nothing was run.",
            )
