"""Rows of text as aligned columns."""

from collections.abc import Callable, Iterator
from itertools import zip_longest


def table_lines(rows: list[list[str]], justify: Callable[[str, int], str] = str.rjust) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ("  ".join(justify(cell, width) for cell, width in zip(row, widths)) for row in rows)
