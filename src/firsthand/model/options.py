"""What a run is asked to be."""

import os
from typing import Any, Literal

import msgspec

from firsthand.errors import FirsthandError

LONGEST_NAME = 200
_NEED_A_SANDBOX = {
    "mounts": "--mount",
    "review": "--review",
    "publish": "--publish",
    "sandbox": "--sandbox",
    "rootfs": "--rootfs",
}


class Options(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One field for each flag of `firsthand run`, with values as they are typed there."""

    command: list[str]
    workspace: str
    name: str = ""
    isolation: Literal["namespaces", "gvisor", "none"] = "namespaces"
    sensor: Literal["auto", "supervisor", "ebpf"] = "auto"
    syscalls: Literal["default", "all"] = "default"
    record: Literal["full", "lite"] = "full"

    mounts: list[str] = []
    env: list[str] = []
    ssh_agent: bool = False
    sandbox: str = ""
    rootfs: str = ""
    save_settings: bool = False

    allow_hosts: list[str] = []
    unread_hosts: list[str] = []
    publish: list[int] = []
    secrets: list[str] = []

    review: bool = False
    hash_only: list[str] = []
    any_workspace: bool = False

    policy: str = ""
    domain: str = ""
    protect: list[str] = []
    memory: str = ""
    pids: int = 0
    cpus: float = 0
    tokens: int = 0
    timeout: str = ""
    fail_on: Literal["", "low", "medium", "high"] = ""

    checkpoints: str = ""
    checkpoint_budget: str = ""

    pause_at: list[int] = []
    pause_on_calls: list[str] = []
    pause_on_finding: Literal["", "low", "medium", "high"] = ""

    signing_key: str = ""

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Options":
        """From Python values, which may be paths."""

        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [plain(each) for each in value]
            return os.fspath(value) if isinstance(value, os.PathLike) else value

        try:
            return msgspec.convert({name: plain(value) for name, value in values.items()}, cls)
        except msgspec.ValidationError as error:
            raise FirsthandError(
                f"an option is wrong: {error}",
                f"The options are {', '.join(cls.__struct_fields__)}.",
            ) from None

    def check(self, needs_workspace: bool = True) -> None:
        """What no single part of a run is there to check."""
        if not self.command or not self.command[0] or "\0" in "".join(self.command):
            raise FirsthandError(
                "there is no command to run", "Put it after two dashes: firsthand run -- claude"
            )
        if needs_workspace and not os.path.isdir(self.workspace):
            raise FirsthandError(
                f"the workspace {self.workspace} is not a folder", "Make it first."
            )
        if min(self.pids, self.cpus, self.tokens) < 0:
            raise FirsthandError("a limit is below zero", "Leave it out to have none.")
        check_name(self.name)
        if self.record == "lite" and self.syscalls == "all":
            raise FirsthandError(
                "--record lite leaves out what --syscalls all asks for",
                "Drop the one or the other. Nothing was run.",
            )
        if (self.checkpoints or self.checkpoint_budget) and self.isolation != "gvisor":
            raise FirsthandError(
                "only gVisor takes checkpoints",
                "Add --isolation gvisor, or drop the checkpoint flags. Nothing was run.",
            )
        for field, flag in _NEED_A_SANDBOX.items():
            if self.isolation == "none" and getattr(self, field):
                raise FirsthandError(
                    f"{flag} needs a sandbox, and --isolation none has none",
                    "Drop the one or the other. Nothing was run.",
                )


def check_name(name: str) -> None:
    if name == "last" or "/" in name or not name.isprintable() or len(name) > LONGEST_NAME:
        raise FirsthandError(
            f"a run can't be named {name[:LONGEST_NAME]!r}",
            f"A name has up to {LONGEST_NAME} printable characters, no slash, and is not `last`.",
        )
