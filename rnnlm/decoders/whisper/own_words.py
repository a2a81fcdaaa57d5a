"""Keeping our swaps out of Whisper's prompts.

Whisper reads its last words before each window, and one changed word there can make it cut the next window elsewhere or
drop a sentence. That costs about as much as the swaps gain. So it is shown what it wrote itself.
"""

import threading
from itertools import pairwise

_SEGMENTS_KEPT = 10_000
_MOST_TOKENS = 448  # that Whisper reads or writes at once


class OwnWords:
    """Segments are known by their content, so recordings and threads can share it."""

    def __init__(self, first_special: int) -> None:
        self._first_special = first_special
        self._originals: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._lock = threading.Lock()

    def _segments(self, ids: list[int]) -> list[tuple[int, ...]]:
        """Each starts with its time stamp, if there are any, which tells it from others with the same words."""
        starts = [0, *(place for place, index in enumerate(ids) if place and index >= self._first_special)]
        return [tuple(ids[start:end]) for start, end in pairwise([*starts, len(ids)])]

    def remember(self, original: list[int], mended: list[int]) -> None:
        with self._lock:
            for old, new in zip(self._segments(original), self._segments(mended)):
                self._originals.pop(new, None)  # The latest counts, also where Whisper wrote these words itself.
                self._originals[new] = old
            while len(self._originals) > _SEGMENTS_KEPT:
                del self._originals[next(iter(self._originals))]

    def restored(self, ids: list[int]) -> list[int]:
        """From the end, and the longest known segment first, since without time stamps nothing marks their starts."""
        restored: list[int] = []
        end = len(ids)
        while end and len(restored) < _MOST_TOKENS:
            endings = (tuple(ids[start:end]) for start in range(max(0, end - _MOST_TOKENS), end))
            segment = next((ending for ending in endings if ending in self._originals), (ids[end - 1],))
            restored[:0] = self._originals.get(segment, segment)
            end -= len(segment)
        return ids[:end] + restored
