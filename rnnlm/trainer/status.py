"""A run's plan as a table, with what is done."""

from rnnlm.formats.table import table_lines
from rnnlm.options.declaration import Settings
from rnnlm.report.tables import format_perplexity
from rnnlm.trainer.plan import Stage
from rnnlm.trainer.resume import Run, resolve_run
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import is_locked
from rnnlm.workdir.records import Metrics, has_ended, read_typed_record

_HEADINGS = ["stage", "state", "makes", "jobs", "splits", "passes", "rate", "words", "seconds", "train", "dev"]
_MAX_SPLITS_LISTED = 4


def status_lines(work: WorkDir, given: Settings) -> list[str]:
    run = resolve_run(work, given)
    is_trained = not run.has_iterations_left
    rows = [_HEADINGS, *(_iteration_row(work, run, stage, is_trained) for stage in run.plan)]
    for number, path in enumerate([work.network(FINAL), work.report], start=len(run.plan)):
        state = _state(is_done=is_trained and has_ended(work) and path.exists(), is_skipped=run.stops_before(number))
        rows.append([str(number), state, path.name])

    method = f"{run.options.num_epochs:g} epochs with {run.options.optimizer}"
    lines = [f"{work.path}: {len(run.done)} of {len(run.plan)} iterations done; {method}", *table_lines(rows)]
    if is_locked(work):
        lines.append("It is being trained now.")
    final = read_typed_record(work.final_record, Metrics)
    if is_trained and final:
        perplexity = format_perplexity(final.dev_perplexity)
        lines.append(f"Best: model {final.iteration}, with perplexity {perplexity} on all of dev.")
    if not has_ended(work) and work.has_model(FINAL):
        lines.append(f"{work.network(FINAL).name} is the earlier final model, which stays until this run ends.")
    return lines + [f"Note: {note}" for note in run.notes]


def _state(is_done: bool, is_skipped: bool) -> str:
    if is_done:
        return "done"
    return "skipped" if is_skipped else "to do"


def _iteration_row(work: WorkDir, run: Run, stage: Stage, is_trained: bool) -> list[str]:
    is_done = stage.number < len(run.done)
    splits = [str(shard.split) for shard in stage.shards]
    if len(splits) > _MAX_SPLITS_LISTED:
        splits = [splits[0], "...", splits[-1]]
    row = [
        str(stage.number),
        _state(is_done, is_skipped=is_trained or run.stops_before(stage.number)),
        work.network(stage.number + 1).name,
        str(len(stage.shards)),
        ",".join(splits),
        f"{float(stage.passes):.3g}",
        f"{stage.rate:.3g}",
    ]
    if is_done:
        record = run.done[stage.number]
        row += [f"{record.words:,}", f"{record.seconds:.0f}"]
        row += [format_perplexity(record.train_perplexity), format_perplexity(record.dev_perplexity)]
    return row
