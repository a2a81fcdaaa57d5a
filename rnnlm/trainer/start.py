"""Before the first iteration of a call: bringing the directory into line with the plan."""

import logging

from rnnlm.formats.settings import write_settings
from rnnlm.options.training import storable
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.history import write_history, write_info
from rnnlm.trainer.integrity import intact_final, is_readable
from rnnlm.trainer.iteration import with_dev_figures
from rnnlm.trainer.resume import Run
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.ownership import check_room_to_train, last_model_begun
from rnnlm.workdir.records import append_metrics, checksums, write_metrics

_log = logging.getLogger(__name__)
_DEV_WORDS_FOR_MODEL_0 = 5000  # It is never chosen, but Kaldi's scripts read its log.


def commit_to_plan(work: WorkDir, run: Run) -> None:
    check_room_to_train(work, len(run.plan))
    is_redone = run.options.stage is not None
    if run.has_iterations_left or (is_redone and last_model_begun(work) > len(run.done)):
        _reopen(work, run, keep_next_jobs=not is_redone)
    write_metrics(work, run.done)
    cleanup.remove_stale_job_files(work, len(run.done))
    write_settings(work.config.train_conf, storable(run.settings))
    write_history(work, run.segments, run.inputs)
    write_info(work, run.segments[-1].settings, len(run.plan))


def _reopen(work: WorkDir, run: Run, keep_next_jobs: bool) -> None:
    """Clear the way for more iterations. A final model stays until its successor is ready, unless it is of no use."""
    is_final_damaged = work.final_record.exists() and intact_final(work) is None
    if run.has_new_vocabulary or is_final_damaged:
        cleanup.remove_final(work)
    cleanup.remove_conclusions(work)
    cleanup.discard_after(work, len(run.done), keep_next_jobs)
    if not is_readable(work, FINAL):  # so that the best model so far is offered in its place
        cleanup.remove_final(work)


def evaluate_earlier_models(work: WorkDir, run: Run, dispatcher: Dispatcher) -> None:
    """Models are comparable only if one program measured them on the same words."""
    max_dev_words = run.options.max_dev_words
    if not run.done:
        dispatcher.evaluate(0, run.start_checksums, _DEV_WORDS_FOR_MODEL_0)
    for index, record in enumerate(run.done):
        model = record.iteration
        if record.max_dev_words != max_dev_words and work.has_model(model):
            _log.info("Evaluating model %d", model)
            as_they_are = checksums([work.network(model), work.embedding(model)])
            run.done[index] = with_dev_figures(record, dispatcher.evaluate(model, as_they_are, max_dev_words))
            append_metrics(work, run.done[index])
    write_metrics(work, run.done)  # with one line for each model again
