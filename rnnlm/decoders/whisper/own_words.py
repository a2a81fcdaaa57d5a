"""Keeping our swaps out of Whisper's prompts.

Whisper reads its last words before each window, and one changed word there can make it cut the next window elsewhere or
drop a sentence. That costs about as much as the swaps gain. So it is shown what it wrote itself.
"""

import threading
from itertools import pairwise

_SEGMENTS_KEPT = 10_000


class OwnWords:
    """Segments are known by their content, so recordings and threads can share it."""

    def __init__(self, first_special: int) -> None:
        self._first_special = first_special
        self._originals: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._lock = threading.Lock()

    def _segments(self, ids: list[int]) -> list[tuple[int, ...]]:
        """Each starts with its time stamp, which tells it from others with the same words."""
        starts = [0, *(place for place, index in enumerate(ids) if place and index >= self._first_special)]
        return [tuple(ids[start:end]) for start, end in pairwise([*starts, len(ids)])]

    def remember(self, original: list[int], mended: list[int]) -> None:
        with self._lock:
            for old, new in zip(self._segments(original), self._segments(mended)):
                self._originals.pop(new, None)  # The latest counts, also where Whisper wrote these words itself.
                if old != new:
                    self._originals[new] = old
            while len(self._originals) > _SEGMENTS_KEPT:
                del self._originals[next(iter(self._originals))]

    def restored(self, ids: list[int]) -> list[int]:
        return [index for one in self._segments(ids) for index in self._originals.get(one, one)]
