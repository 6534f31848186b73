"""The Merkle tree of a run that is being written, hashed a batch at a time by native/ledger.

The verifier never uses that library, and so checks it. An installation that can't record lacks it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_uint64
from functools import cache
from pathlib import Path

from firsthand.ledger import lines, merkle

LIBRARY = Path(__file__).resolve().parents[1] / "native" / "ledger.so"


@cache
def _tree_extend() -> Callable[..., int] | None:
    if not LIBRARY.exists():
        return None
    function = ctypes.CDLL(str(LIBRARY)).tree_extend
    function.restype = c_size_t
    tree, salts, data = (c_char_p, c_uint64), (c_char_p, c_char_p, c_size_t), (c_char_p, c_size_t)
    function.argtypes = (*tree, *salts, *data, c_char_p)
    return function


class GrowingTree(merkle.Tree):
    def __init__(self, seed: bytes) -> None:
        super().__init__()
        self._seed = seed
        self._by_height = ctypes.create_string_buffer(64 * merkle.HASH_SIZE)

    def take(self, data: bytes, count: int) -> bytes:
        """Adds so many stored lines, each ending in a newline, and returns their marks."""
        if not (extend := _tree_extend()):
            hashes = lines.stored_hashes(self._seed, self.size, data.split(b"\n")[:-1])
            self.extend(hashes)
            return merkle.marks(hashes)
        salts, marks = lines.raw_salts(self._seed, self.size, count), ctypes.c_buffer(count)
        taken = extend(self._by_height, self.size, self._seed, salts, count, data, len(data), marks)
        assert taken == count
        self.size += count
        peaks, width = self._by_height.raw, merkle.HASH_SIZE
        heights = (height for height in range(self.size.bit_length()) if self.size >> height & 1)
        self._peaks = {height: peaks[height * width : (height + 1) * width] for height in heights}
        return marks.raw
