"""The stage after the last iteration: the best model becomes the `final.*` files, which scoring and decoders read."""

import logging

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_link
from rnnlm.formats.kaldi.nnet3 import read_nnet, write_nnet
from rnnlm.model.storage import in_test_mode
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.events import BestChosen, FinalEvaluated, Listener
from rnnlm.trainer.integrity import intact_final, is_intact
from rnnlm.trainer.iteration import with_dev_figures
from rnnlm.trainer.resume import Run
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import Metrics, checksums, ranked, write_typed_record

_log = logging.getLogger(__name__)


def choose_final(work: WorkDir, run: Run, dispatcher: Dispatcher, listener: Listener) -> None:
    final = intact_final(work)
    best = _best_intact(work, run.done, final)
    listener(BestChosen(best.iteration, len(run.plan)))
    if final is None or final.checksums != best.checksums:
        cleanup.remove_conclusions(work)
        link_final(work, best.iteration)
        final_checksums = checksums([work.network(FINAL), work.embedding(FINAL)])
        evaluation = dispatcher.evaluate(FINAL, final_checksums, max_dev_words=0, in_depth=True)
        write_typed_record(work.analysis, evaluation.in_depth)
        final = with_dev_figures(best, evaluation)
        write_typed_record(work.final_record, final)
    listener(FinalEvaluated(final, run.has_word_units))


def _best_intact(work: WorkDir, done: list[Metrics], final: Metrics | None) -> Metrics:
    """The model that is `final` counts even if its numbered files are gone."""
    best_first = ranked(done)
    for record in best_first:
        is_final = final is not None and final.checksums == record.checksums
        if is_final or is_intact(work, record):
            if record is not best_first[0]:
                lost = best_first[0].iteration
                _log.warning(
                    "model %d was the best, but is gone or damaged; --stage %d makes it again.", lost, lost - 1
                )
            return record
    raise RnnlmError(
        f"{work.metrics}: no model has a finite dev perplexity; run again with --stage 0 and a lower "
        "--initial-effective-lrate."
    )


def link_final(work: WorkDir, model: int) -> None:
    """Two files cannot be replaced at once, and an old network with a new embedding would give wrong scores.

    So `final.raw` goes first and comes back last. While it is absent, readers take the best model so far: this one.
    """
    nnet = read_nnet(work.network(model))
    work.network(FINAL).unlink(missing_ok=True)
    write_link(work.embedding(FINAL), work.embedding(model).name)
    if any(component.in_test_mode() is not component for component in nnet.components.values()):
        # A copy, because Kaldi's trainer obeys the flag too and may yet continue from the numbered file.
        write_nnet(work.network(FINAL), in_test_mode(nnet))
    else:
        write_link(work.network(FINAL), work.network(model).name)
