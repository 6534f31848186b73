"""What a run is asked to be. `RunSpec` is what it becomes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from firsthand.errors import FirsthandError

LONGEST_NAME = 200


class Options(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """One field for each flag of `firsthand run`, with values as they are typed there."""

    command: Sequence[str]
    workspace: str
    name: str = ""
    agent: str = ""
    isolation: str = "namespaces"
    sensor: Literal["auto", "supervisor", "ebpf"] = "auto"
    syscalls: Literal["default", "all"] = "default"
    record: Literal["full", "lite"] = "full"

    mounts: Sequence[str] = ()
    hide: Sequence[str] = ()
    env: Sequence[str] = ()
    ssh_agent: bool = False
    gpg_agent: bool = False
    sandbox: str = ""
    rootfs: str = ""
    image: str = ""
    save_settings: bool = False

    allow_hosts: Sequence[str] = ()
    unread_hosts: Sequence[str] = ()
    publish: Sequence[int] = ()
    secrets: Sequence[str] = ()
    secret_commands: Sequence[str] = ()
    gh_login: bool = False
    connectors: bool = False

    review: bool = False
    hash_only: Sequence[str] = ()
    any_workspace: bool = False

    policy: str = ""
    domain: str = ""
    protect: Sequence[str] = ()
    memory: str = ""
    pids: int = 0
    cpus: float = 0
    tokens: int = 0
    timeout: str = ""
    untrusted_prompt: bool = False
    fail_on: Literal["", "low", "medium", "high"] = ""

    checkpoints: str = ""
    checkpoint_budget: str = ""

    pause_at: Sequence[int] = ()
    pause_on_calls: Sequence[str] = ()
    pause_on_finding: Literal["", "low", "medium", "high"] = ""

    signing_key: str = ""

    # Fields that were given: even their default value then overrides the policy's.
    explicit: Sequence[str] = ()

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Options":
        """From Python values, which may be paths."""
        values = {name: plain(value) for name, value in values.items()}
        try:
            return msgspec.convert(values | {"explicit": list(values)}, cls)
        except msgspec.ValidationError as error:
            raise FirsthandError(
                f"an option is wrong: {error}",
                f"The options are {', '.join(cls.__struct_fields__)}.",
            ) from None


def plain(value: Any) -> Any:
    """A Python caller's value, with strings for its paths and lists for its collections."""
    if isinstance(value, Mapping):
        return {plain(key): each for key, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [plain(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def check_name(name: str) -> None:
    if name == "last" or "/" in name or not name.isprintable() or len(name) > LONGEST_NAME:
        raise FirsthandError(
            f"a run can't be named {name[:LONGEST_NAME]!r}",
            f"A name has up to {LONGEST_NAME} printable characters, no slash, and is not `last`.",
        )
