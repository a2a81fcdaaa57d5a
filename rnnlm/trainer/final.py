"""The stage after the last iteration: the best model becomes the `final.*` files, which scoring and decoders read."""

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_link
from rnnlm.formats.nnet3 import read_nnet, write_nnet
from rnnlm.model.storage import in_test_mode
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.events import BestChosen, FinalEvaluated, Listener
from rnnlm.trainer.iteration import with_dev_figures
from rnnlm.trainer.resume import Run
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import Metrics, best_model, checksums, read_typed_record, write_typed_record


def choose_final(work: WorkDir, run: Run, dispatcher: Dispatcher, listener: Listener) -> None:
    best = best_model(work, run.done)
    if best is None:
        raise RnnlmError(
            f"{work.metrics}: no model has a finite dev perplexity; run again with --stage 0 and a lower "
            "--initial-effective-lrate."
        )
    listener(BestChosen(best.iteration, len(run.plan)))
    final = read_typed_record(work.final_record, Metrics)
    if final is None or final.checksums != best.checksums or not work.has_model(FINAL):
        cleanup.remove_final(work)
        link_final(work, best.iteration)
        final_checksums = checksums([work.network(FINAL), work.embedding(FINAL)])
        evaluation = dispatcher.evaluate(FINAL, final_checksums, max_dev_words=0, in_depth=True)
        write_typed_record(work.analysis, evaluation.in_depth)
        final = with_dev_figures(best, evaluation)
        write_typed_record(work.final_record, final)
    listener(FinalEvaluated(final))


def link_final(work: WorkDir, model: int) -> None:
    write_link(work.embedding(FINAL), work.embedding(model).name)
    nnet = read_nnet(work.network(model))
    if any(component.in_test_mode() is not component for component in nnet.components.values()):
        # A copy, because Kaldi's trainer obeys the flag too and may yet continue from the numbered file.
        write_nnet(work.network(FINAL), in_test_mode(nnet))
    else:
        write_link(work.network(FINAL), work.network(model).name)
