"""A run's plan as a table, with what is done."""

from collections.abc import Iterator

from rnnlm.formats.table import table_lines
from rnnlm.options.declaration import Settings
from rnnlm.report.text import figure
from rnnlm.trainer.resume import goes_on, resolve_run
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import is_locked
from rnnlm.workdir.records import read_record


def status_lines(work: WorkDir, given: Settings) -> Iterator[str]:
    run = resolve_run(work, given)
    options, done, num_iters = run.options, run.done, len(run.plan)
    is_trained = not goes_on(options, run.plan, done)

    def state(stage: int, is_done: bool) -> str:
        if is_done:
            return "done"
        is_skipped = (is_trained and stage < num_iters) or (
            options.stop_stage is not None and stage > options.stop_stage
        )
        return "skipped" if is_skipped else "to do"

    rows = [["stage", "state", "makes", "jobs", "splits", "passes", "rate", "words", "seconds", "train", "dev"]]
    for stage in run.plan:
        splits = [str(reading.split) for reading in stage.readings]
        row = [str(stage.number), state(stage.number, stage.number < len(done)), work.network(stage.number + 1).name]
        row += [str(len(splits)), ",".join(splits if len(splits) <= 4 else [splits[0], "...", splits[-1]])]
        row += [f"{float(stage.passes):.3g}", f"{stage.rate:.3g}"]
        for record in done[stage.number : stage.number + 1]:
            row += [
                f"{record.words:,}",
                f"{record.seconds:.0f}",
                figure(record.train_perplexity),
                figure(record.dev_perplexity),
            ]
        rows.append(row)
    for number, path in enumerate([work.network(FINAL), work.report], num_iters):
        rows.append([str(number), state(number, is_trained and path.exists()), path.name])

    method = f"{options.num_epochs:g} epochs with {options.optimizer}"
    yield f"{work.path}: {len(done)} of {num_iters} iterations done; {method}"
    yield from table_lines(rows)
    if is_locked(work):
        yield "It is being trained now."
    if is_trained and (final := read_record(work.final_record)):
        yield f"Best: model {final['iteration']}, with perplexity {figure(final['dev_perplexity'])} on all of dev."
    yield from (f"Note: {note}" for note in run.notes)
