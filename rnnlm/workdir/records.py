"""The JSON files of a working directory. `metrics.jsonl` is the database of a run; logs are for people."""

import dataclasses
import json
import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.text_file import read_lines
from rnnlm.workdir.layout import WorkDir

FORMAT_VERSION = 1
NOT_EVALUATED = -1  # in place of `Metrics.max_dev_words`


def checksum(path: Path) -> str:
    """Enough to notice that a file has changed, at about the speed of reading it."""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"


def checksums(paths: Iterable[Path]) -> dict[str, str]:
    """By name, of those that exist."""
    return {path.name: checksum(path) for path in paths if path.exists()}


def are_intact(folder: Path, expected: dict[str, str]) -> bool:
    return checksums(folder / name for name in expected) == expected


def write_record(path: Path, content: dict[str, Any]) -> None:
    write_lines(path, [json.dumps({"format_version": FORMAT_VERSION} | content, indent=1)])


def read_record(path: Path) -> dict[str, Any] | None:
    """None if the file is absent."""
    if not path.exists():
        return None
    try:
        content = json.loads("\n".join(line for _, line in read_lines(path)))
        is_newer = content.pop("format_version") > FORMAT_VERSION
    except (ValueError, KeyError, AttributeError, TypeError):
        raise RnnlmError(f"{path}: the file is damaged; delete it and run the command again.") from None
    if is_newer:
        raise RnnlmError(f"{path}: a newer rnnlm-kit wrote this directory; upgrade to open it.")
    return content


def finite(value: float) -> float | None:
    """JSON has no infinity or NaN."""
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Metrics:
    """One model's line in `metrics.jsonl`."""

    iteration: int  # the model's number: the one that stage `iteration - 1` made
    dev_perplexity: float | None  # None if it is not finite, or the model was gone before we saw it
    train_perplexity: float | None
    words: int  # trained on so far
    seconds: float  # spent so far
    learning_rate: float
    num_jobs: int
    dev_words: int
    max_dev_words: int
    log_normalizer_rms: float | None
    trained_on: str  # the device, or "Kaldi"
    checksums: dict[str, str]  # of the model's files, by name


def _parsed_metrics(line: bytes) -> Metrics | None:
    try:
        content = json.loads(line)
        values = {field.name: content[field.name] for field in dataclasses.fields(Metrics)}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    for field in dataclasses.fields(Metrics):
        kind: Any = dict if field.name == "checksums" else field.type
        if not isinstance(values[field.name], kind | int if isinstance(0.0, kind) else kind):
            return None
    return Metrics(**values)


def read_metrics(work: WorkDir) -> dict[int, Metrics]:
    """By model. A damaged line is passed over, since the model's files and logs can give it again."""
    lines = work.metrics.read_bytes().splitlines() if work.metrics.exists() else []
    return {record.iteration: record for record in map(_parsed_metrics, lines) if record}


def write_metrics(work: WorkDir, metrics: Iterable[Metrics]) -> None:
    write_lines(work.metrics, (json.dumps(dataclasses.asdict(record)) for record in metrics))


def ranked(metrics: Iterable[Metrics]) -> list[Metrics]:
    """Best first, the earliest on a tie; models with no finite perplexity are left out."""
    return sorted(
        (record for record in metrics if record.dev_perplexity), key=lambda record: record.dev_perplexity or 0
    )


def best_model(work: WorkDir, metrics: Iterable[Metrics]) -> Metrics | None:
    return next((record for record in ranked(metrics) if work.has_model(record.iteration)), None)
