"""The JSON files of a working directory. `metrics.jsonl` is the database of a run; logs are for people."""

import json
import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import append_line, write_lines
from rnnlm.formats.files.text import read_lines
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.typed_json import Record, from_json, to_json

FORMAT_VERSION = 1
_NOT_EVALUATED = -1  # in place of `Metrics.max_dev_words`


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


def _record_text(content: dict[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION} | content, indent=1)


def write_record(path: Path, content: dict[str, Any]) -> None:
    write_lines(path, [_record_text(content)])


def record_as_json(record: object) -> str:
    """`record` is a dataclass."""
    return _record_text(to_json(record))


def write_typed_record(path: Path, record: object, *, sync: bool = True) -> None:
    write_lines(path, [record_as_json(record)], sync=sync)


def _damaged(path: Path) -> RnnlmError:
    return RnnlmError(f"{path}: the file is damaged; delete it and run the command again.")


def read_record(path: Path) -> dict[str, Any] | None:
    """None if the file is absent."""
    if not path.exists():
        return None
    try:
        content = json.loads("\n".join(line for _, line in read_lines(path)))
        is_newer = content.pop("format_version") > FORMAT_VERSION
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
        raise _damaged(path) from None
    if is_newer:
        raise RnnlmError(f"{path}: a newer rnnlm-kit wrote this directory; upgrade to open it.")
    return content


def read_typed_record(path: Path, kind: type[Record]) -> Record | None:
    """As the dataclass `kind`. None if the file is absent."""
    content = read_record(path)
    if content is None:
        return None
    try:
        return from_json(kind, content)
    except ValueError:
        raise _damaged(path) from None


def finite(value: float) -> float | None:
    """JSON has no infinity or NaN."""
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Metrics:
    """One model's line in `metrics.jsonl`."""

    iteration: int  # the model's number: the one that stage `iteration - 1` made
    train_perplexity: float | None  # per unit, which in a word model is a word
    words: int  # or units, trained on so far
    seconds: float  # spent so far
    learning_rate: float
    num_jobs: int
    trained_on: str  # the device, or "Kaldi"
    checksums: dict[str, str]  # of the model's files, by name
    # The rest comes from its evaluation on dev.
    dev_perplexity: float | None = None  # per word. None also if it is not finite.
    dev_unit_perplexity: float | None = None  # None also in the records of the first release
    dev_words: int = 0
    max_dev_words: int = _NOT_EVALUATED
    log_normalizer_rms: float | None = None

    @property
    def is_evaluated(self) -> bool:
        return self.max_dev_words != _NOT_EVALUATED


def _parsed_metrics(line: bytes) -> Metrics | None:
    try:
        return from_json(Metrics, json.loads(line))
    except (ValueError, RecursionError):
        return None


def read_metrics(work: WorkDir) -> dict[int, Metrics]:
    """By model. A damaged line is passed over, since the model's files and logs can give it again."""
    lines = work.metrics.read_bytes().splitlines() if work.metrics.exists() else []
    return {record.iteration: record for record in map(_parsed_metrics, lines) if record}


def _metrics_line(record: Metrics) -> str:
    return json.dumps(to_json(record))


def write_metrics(work: WorkDir, metrics: Iterable[Metrics]) -> None:
    write_lines(work.metrics, map(_metrics_line, metrics))


def append_metrics(work: WorkDir, record: Metrics) -> None:
    """Of two lines for one model, the later counts."""
    append_line(work.metrics, _metrics_line(record))


def has_ended(work: WorkDir) -> bool:
    """A final model alone does not show it, since that stays while a run goes on. Kaldi keeps neither record."""
    return work.network(FINAL).exists() and (work.final_record.exists() or not work.run_record.exists())


def ranked(metrics: Iterable[Metrics]) -> list[Metrics]:
    """Best first, the earliest on a tie; models with no finite perplexity are left out."""
    measured = [record for record in metrics if record.dev_perplexity]
    return sorted(measured, key=lambda record: record.dev_perplexity or math.inf)


def best_of(metrics: Iterable[Metrics]) -> Metrics | None:
    return next(iter(ranked(metrics)), None)


def best_model(work: WorkDir, metrics: Iterable[Metrics]) -> Metrics | None:
    """Among those whose files are still there."""
    return next((record for record in ranked(metrics) if work.has_model(record.iteration)), None)


def best_model_so_far(work: WorkDir) -> Metrics | None:
    """Of a run that has stopped or is still going. It needs no lock: a model is recorded only once it is whole."""
    return best_model(work, read_metrics(work).values())
