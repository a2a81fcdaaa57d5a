"""From the benchmark's JSON to the tables of `docs/benchmarks.md`."""

import re
from pathlib import Path
from typing import Any

Figures = dict[str, Any]


def markdown(header: str, rows: list[list[str]]) -> str:
    lines = [header.split(" | "), ["---"] * len(header.split(" | ")), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_range(values: Figures, layout: str = ",.0f") -> str:
    median, low, high = (format(values[key], layout) for key in ("median", "min", "max"))
    return f"{median} ({low} to {high})" if values["runs"] > 1 else median


def cells(one: Figures, **layouts: str) -> list[str]:
    return [format(one[key], layout) if key in one else "" for key, layout in layouts.items()]


def update_page(page: Path, name: str, text: str) -> None:
    """Replace what stands between the part's two markers."""
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda _: f"{text}\n", page.read_text(encoding="utf-8"), count=1), encoding="utf-8")
