"""A run's status as text, with a line for each stage."""

from rnnlm.formats.table import table_lines
from rnnlm.report.tables import format_perplexity, per_word_and_unit
from rnnlm.trainer.status import IterationStatus, StageStatus, Status
from rnnlm.workdir.records import Metrics

_PLAN_HEADINGS = ["stage", "state", "makes", "jobs", "splits", "passes", "rate"]
_HEADINGS_FOR_WORDS = ["words", "seconds", "train", "dev"]
_HEADINGS_FOR_UNITS = ["units", "seconds", "train per unit", "dev per word", "dev per unit"]
_MAX_SPLITS_LISTED = 4


def status_lines(status: Status) -> list[str]:
    rows = [_PLAN_HEADINGS + (_HEADINGS_FOR_WORDS if status.has_word_units else _HEADINGS_FOR_UNITS)]
    rows += [_iteration_cells(iteration, status.has_word_units) for iteration in status.iterations]
    rows += map(_stage_cells, status.last_stages)
    progress = f"{status.num_done} of {len(status.iterations)} iterations done"
    epochs = "1 epoch" if status.num_epochs == 1 else f"{status.num_epochs:g} epochs"
    lines = [f"{status.directory}: {progress}; {epochs} with {status.optimizer}"]
    lines += table_lines(rows)
    if status.is_running:
        lines.append("It is being trained now.")
    if status.best:
        lines.append(_best_line(status.best, status.has_word_units))
    if status.has_earlier_final:
        lines.append("final.raw is the earlier final model, which stays until this run ends.")
    return lines + [f"Note: {note}" for note in status.notes]


def _best_line(best: Metrics, has_word_units: bool) -> str:
    perplexity = format_perplexity(best.dev_perplexity)
    if not has_word_units:
        perplexity = per_word_and_unit(best.dev_perplexity, best.dev_unit_perplexity)
    return f"Best: model {best.iteration}, with perplexity {perplexity} on all of dev."


def _stage_cells(stage: StageStatus) -> list[str]:
    return [str(stage.stage), stage.state, stage.makes]


def _iteration_cells(iteration: IterationStatus, has_word_units: bool) -> list[str]:
    splits = [str(split) for split in iteration.splits]
    if len(splits) > _MAX_SPLITS_LISTED:
        splits = [splits[0], "...", splits[-1]]
    cells = [*_stage_cells(iteration), str(iteration.num_jobs), ",".join(splits)]
    cells += [f"{iteration.passes:.3g}", f"{iteration.learning_rate:.3g}"]
    metrics = iteration.metrics
    if metrics:
        cells += [f"{metrics.words:,}", f"{metrics.seconds:.0f}"]
        cells += [format_perplexity(metrics.train_perplexity), format_perplexity(metrics.dev_perplexity)]
        if not has_word_units:
            cells.append(format_perplexity(metrics.dev_unit_perplexity))
    return cells
