"""Before the first iteration of a call: bringing the directory into line with the plan."""

import logging

from rnnlm.formats.settings import write_settings
from rnnlm.options.training import storable
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.history import write_history, write_info
from rnnlm.trainer.iteration import tidy, with_dev_figures
from rnnlm.trainer.resume import Run
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import checksums, write_metrics

_log = logging.getLogger(__name__)


def commit_to_plan(work: WorkDir, run: Run) -> None:
    has_later_models = any(number > len(run.done) for number, _ in work.model_files())
    if run.has_iterations_left or has_later_models:
        cleanup.discard_after(work, len(run.done), keep_next_jobs=run.options.stage is None)
    write_metrics(work, run.done)
    tidy(work, run)
    write_settings(work.config.train_conf, storable(run.settings))
    write_history(work, run.segments, run.inputs)
    write_info(work, run.segments[-1].settings, len(run.plan))


def evaluate_earlier_models(work: WorkDir, run: Run, dispatcher: Dispatcher) -> None:
    """Models are comparable only if one program measured them on the same words."""
    max_dev_words = run.options.max_dev_words
    if not run.done:
        dispatcher.evaluate(0, run.start_checksums, max_dev_words)  # for its log, which Kaldi's scripts read
    for index, record in enumerate(run.done):
        model = record.iteration
        if record.max_dev_words != max_dev_words and work.has_model(model):
            _log.info("Evaluating model %d", model)
            as_they_are = checksums([work.network(model), work.embedding(model)])
            run.done[index] = with_dev_figures(record, dispatcher.evaluate(model, as_they_are, max_dev_words))
            write_metrics(work, run.done)
