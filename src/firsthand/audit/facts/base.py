"""The two ways to get a fact: keep it as events go by, or derive it from others.

A collector keeps what it needs without asking whom an event belongs to, and facts are derived only
when a run is judged. So they don't depend on how the events were batched, or on how much of the
story was known when they went by.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from firsthand.model.events import Event

if TYPE_CHECKING:
    from firsthand.audit.facts.case import Case, Write
    from firsthand.model.events.kernel import Open
    from firsthand.model.events.reads import Reads

T = TypeVar("T")


class Collector:
    """Each direct subclass is made once for a run, and is read with `Case.collected`."""

    SEES: ClassVar[tuple[type[Event], ...]] = ()

    def __init__(self, case: Case) -> None:
        self.case = case

    def see(self, event: Event) -> None:
        """Gets each event of the types in SEES, in order."""

    def wanted(self, reads: Reads) -> Iterable[Open]:
        """Which of a stretch of reads it must see, if it sees opens. Too many do no harm."""
        return reads.opens

    def see_write(self, write: Write) -> None:
        """Gets each write, also those in dependencies and caches, which `Case.writes` lacks."""


def fact(derive: Callable[[Case], T]) -> Callable[[Case], T]:
    """Works the result out once, and again only after further events. Don't change the result."""

    @wraps(derive)
    def remembered(case: Case) -> T:
        if derive not in case.derived:
            case.derived[derive] = derive(case)
        return cast(T, case.derived[derive])

    return remembered
