"""What findings need to know of settings files, whose content mostly stays in the store."""

from typing import ClassVar

import msgspec

from firsthand.model.events.base import Event


class Settings(Event, tag="settings", kw_only=True):
    """What changed in a protected settings file, such as .git/config. It follows the Change."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("keys", "hooks_path")

    change: int  # the seq of that Change
    path: str
    harmless: bool = False  # nothing changed that runs a program, or that redirects or steers one
    keys: list[str] = msgspec.field(default_factory=list)  # the names of those that do
    hooks_path: list[str] = msgspec.field(
        default_factory=list
    )  # new values of git's core.hooksPath
