"""One limit on what many connections hold in memory at a time."""

from collections.abc import Callable


class Budget:
    """Past the limit the largest holder goes, so that those who fill it harm only themselves."""

    def __init__(self, limit: int) -> None:
        self._limit, self._total = limit, 0
        self._held: dict[object, tuple[int, Callable[[], None]]] = {}

    def hold(self, holder: object, size: int, evict: Callable[[], None]) -> None:
        """`size` is all that the holder has now."""
        self.release(holder)
        self._held[holder] = size, evict
        self._total += size
        while self._total > self._limit:
            largest = max(self._held, key=lambda each: self._held[each][0])
            _, end = self._held[largest]
            self.release(largest)
            end()

    def release(self, holder: object) -> None:
        if held := self._held.pop(holder, None):
            self._total -= held[0]
