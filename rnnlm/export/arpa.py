"""A model as an ARPA file: its network distilled, mixed with its text's counts and another LM, and pruned to a size."""

import logging
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.export.arpa_text import ModelText
from rnnlm.formats.output import check_outputs, open_output
from rnnlm.model.final_model import load_final_model, model_files
from rnnlm.ngram.arpa import write_arpa
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.ngram.mixing import best_weights, mix
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.pruning import prune
from rnnlm.options.arpa import ArpaOptions

_log = logging.getLogger(__name__)


def dev_sentences(path: Path) -> list[list[str]]:
    """Those of the model's dev text, if its folder has one."""
    return ModelText(path, load_final_model(path)[1]).dev_sentences()


def ngram_model_of(path: Path, options: ArpaOptions) -> NgramModel:
    source = ModelText(path, load_final_model(path)[1])
    if not source.has_training_text:
        raise RnnlmError(f"{path}: it has no training text to count; leave out --distil false.")
    models = [kneser_ney(source.words, text, options.order) for text in source.training_texts().values()]
    model = models[0] if len(models) == 1 else mix(models, best_weights(models, source.dev_sentences()))
    return prune(model, options.max_ngrams) if options.max_ngrams else model


def export_arpa(path: Path, out: Path, options: ArpaOptions) -> NgramModel:
    check_outputs([out], [options.mix, *model_files(path)])
    model = ngram_model_of(path, options)
    with open_output(out) as file:
        write_arpa(file, model)
    return model
