"""Kaldi's scripts for trained models, as calls of our own code. The conventions are those of `text_scripts`."""

import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NewType

from rnnlm.adapting import vocabulary_change
from rnnlm.errors import RnnlmError, located, place
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.matrix import write_matrix
from rnnlm.formats.nnet3 import read_nnet
from rnnlm.formats.symbols import read_symbols
from rnnlm.formats.text_file import read_rows
from rnnlm.model.averaging import average_models
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import in_test_mode, load_model, save_model
from rnnlm.text.features import defined_features
from rnnlm.trainer.history import records_by_logs
from rnnlm.workdir.cleanup import clean_up
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import best_model

if TYPE_CHECKING:
    from rnnlm.scoring.text_scorer import TextScorer

Flag = NewType("Flag", int)  # an option that takes no value


def get_embedding_dim(network: Path) -> Iterable[str]:
    """Print a network's embedding dimension."""
    nnet = read_nnet(network)
    with located(network):
        return [str(Graph(nnet).dim)]


def get_best_model(directory: Path) -> Iterable[str]:
    """Print the number of the best model."""
    work = WorkDir(directory)
    if (best := best_model(work, records_by_logs(work))) is None:
        raise RnnlmError(f"{directory}: no model here has been evaluated; train one first.")
    return [str(best.iteration)]


def rnnlm_cleanup(directory: Path, *, keep_latest: Flag, keep_best: Flag, iters_to_keep: int = 3) -> None:
    """Delete old models, but never the best or the newest."""
    if bool(keep_latest) == bool(keep_best):
        raise RnnlmError("it is not clear which models to keep; give either --keep_latest or --keep_best.")
    work = WorkDir(directory)
    clean_up(work, records_by_logs(work), "keep_best" if keep_best else "keep_latest", iters_to_keep)


def average_rnnlm(directory: Path, iteration: int, left: int, right: int) -> None:
    """Average the models round one iteration into DIRECTORY_averaged."""
    work = WorkDir(directory)
    numbers = sorted(
        {number for number, _ in work.model_files() if max(1, iteration - left) <= number <= iteration + right}
    )
    if not (numbers := list(filter(work.has_model, numbers))):
        raise RnnlmError(
            f"{directory}: it has no model from {iteration - left} to {iteration + right}; widen the range."
        )
    model = average_models(load_model(work, number) for number in numbers)
    out = WorkDir(Path(f"{directory}_averaged"))
    shutil.copytree(work.config.path, out.config.path, dirs_exist_ok=True)
    for source, target in [(work.info, out.info), *[(work.word_feats, out.word_feats)] * work.has_features]:
        if source.exists():
            shutil.copyfile(source, target)
    write_lines(out.special_symbol_opts, [load_vocabulary(work).special.options_line()])
    save_model(out, FINAL, replace(model, nnet=in_test_mode(model.nnet)))


def change_vocab(words: Path, old: Path, directory: Path, *, oov_unigram_prob: float = 1e-7, cmd: str = "") -> None:
    """Give a model the vocabulary WORDS. New words get just what its features define, where it has definitions."""
    if not 0 < oov_unigram_prob < 1:
        raise RnnlmError(f"--oov-unigram-prob cannot be {oov_unigram_prob}; give a number between 0 and 1.")
    work, described = WorkDir(directory), vocabulary_change.load_described_model(old)
    tokenizer = vocabulary_change.tokenizer_for(read_symbols(words), described.tokenizer)
    if described.definitions:
        known = dict(zip(described.tokenizer.vocabulary.words, described.unigram or ()))
        unigram = [known.get(word, oov_unigram_prob) for word in tokenizer.vocabulary.words]
        features = defined_features(tokenizer.vocabulary, described.definitions, unigram)
        changed = replace(
            described, model=replace(described.model, features=features), tokenizer=tokenizer, unigram=unigram
        )
    else:
        changed = vocabulary_change.with_vocabulary(described, tokenizer, Counter())
    vocabulary_change.write_final_model(old, work, changed, may_replace=True)  # as Kaldi does
    if (weights := WorkDir(old).config.data_weights).exists():
        shutil.copyfile(weights, work.config.data_weights)
    if changed.model.features:
        from rnnlm.model.device import choose_device  # late, since these bring torch
        from rnnlm.model.embedding import Embedding

        vectors = Embedding(changed.model.table, changed.model.features, choose_device(False)).all_vectors()
        write_matrix(work.embedding(FINAL, features=False), vectors.numpy())


def _scorer(directory: Path, may_use_gpu: bool, reverse: bool | None = None) -> "TextScorer":
    from rnnlm.scoring.text_scorer import TextScorer  # late, since it brings torch

    return TextScorer(directory, may_use_gpu, reverse)


def compute_perplexity(directory: Path, text: Path, *, script: str, use_gpu: str = "no") -> Iterable[str]:
    """Print the perplexity of a text. As in Kaldi, a blank line is an empty sentence."""
    evaluation = _scorer(directory, use_gpu not in ("no", "false"), reverse=False).evaluate(text, keep_blank=True)
    return [f"{script}: perplexity is {evaluation.objective.perplexity:g}"]


def compute_sentence_scores(
    reverse: bool, directory: Path, scratch: Path, text: Path, out: Path, *, ensure_normalized_probs: bool = False
) -> None:
    """Write the cost of each line `KEY WORD...` of TEXT."""
    scorer, rows = _scorer(directory, False, reverse), list(read_rows(text))
    keys, tokenizer = [fields[0] for _, fields in rows], scorer.tokenizer
    sentences = [
        tokenizer.encode(list(map(tokenizer.normalize_word, fields[1:])), place(text, number)).ids
        for number, fields in rows
    ]
    scores = scorer.scores_as_read(sentences, ensure_normalized_probs)
    write_lines(scratch / "text.int", (" ".join([key, *map(str, ids)]) for key, ids in zip(keys, sentences)))
    per_word = (" ".join([key, *(f"{score:g}" for score in values)]) for key, values in zip(keys, scores))
    write_lines(scratch / "loglikes.rnn", per_word)
    write_lines(out, (f"{key} {-values.sum(dtype=float):g}" for key, values in zip(keys, scores)))
