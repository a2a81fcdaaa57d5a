"""Kaldi's scripts for trained models, as calls of our own code. The conventions are those of `text_scripts`."""

import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NewType

import numpy as np

from rnnlm.adapting import described_model, vocabulary_change
from rnnlm.errors import RnnlmError, located, place
from rnnlm.formats.files.output import check_outputs, write_output_lines
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.kaldi.matrix import write_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.symbols import read_symbols
from rnnlm.kaldi.averaged_folder import write_averaged_folder
from rnnlm.model.averaging import average_models
from rnnlm.model.final_model import model_files
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import load_model
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.texts import evaluate_file
from rnnlm.text.features import defined_features
from rnnlm.text.splits import Split
from rnnlm.trainer.finished import records_by_logs
from rnnlm.workdir.cleanup import clean_up
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import best_model

Flag = NewType("Flag", int)  # an option that takes no value


def get_embedding_dim(network: Path) -> Iterable[str]:
    """Print a network's embedding dimension."""
    nnet = read_nnet(network)
    with located(network):
        return [str(Graph(nnet).dim)]


def get_best_model(directory: Path) -> Iterable[str]:
    """Print the number of the best model."""
    work = WorkDir(directory)
    best = best_model(work, records_by_logs(work))
    if best is None:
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
    first, last = max(1, iteration - left), iteration + right
    in_range = {number for number, _ in work.model_files() if first <= number <= last}
    numbers = sorted(filter(work.has_model, in_range))
    if not numbers:
        raise RnnlmError(f"{directory}: it has no model from {iteration - left} to {last}; widen the range.")
    write_averaged_folder(work, average_models(load_model(work, number) for number in numbers))


def change_vocab(words: Path, old: Path, directory: Path, *, oov_unigram_prob: float = 1e-7, cmd: str = "") -> None:
    """Give a model the vocabulary WORDS. New words get just what its features define, where it has definitions."""
    if not 0 < oov_unigram_prob < 1:
        raise RnnlmError(f"--oov-unigram-prob cannot be {oov_unigram_prob}; give a number between 0 and 1.")
    work, described = WorkDir(directory), described_model.load_described_model(old)
    vocabulary_change.check_has_words(old, described.tokenizer)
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
    with described_model.writing_final_model(old, described_model.folder_for_final_model(old, work), changed) as new:
        if (data_weights := WorkDir(old).config.data_weights).exists():
            shutil.copyfile(data_weights, new.config.data_weights)
        if changed.model.features is not None:
            write_matrix(new.embedding(FINAL, features=False), changed.model.word_vectors())


def _as_kaldi_reads(directory: Path, use_gpu: bool, reverse: bool) -> Network:
    model = Network(directory, use_gpu, reverse)
    model.tokenizer = replace(model.tokenizer, matches_case=False)
    return model


def compute_perplexity(directory: Path, text: Path, *, script: str, use_gpu: str = "no") -> Iterable[str]:
    """Print the perplexity of a text, per word. As in Kaldi, a blank line is an empty sentence."""
    model = _as_kaldi_reads(directory, use_gpu not in ("no", "false"), reverse=False)
    return [f"{script}: perplexity is {evaluate_file(model, text, keep_blank=True).figures().perplexity:g}"]


def compute_sentence_scores(
    reverse: bool, directory: Path, scratch: Path, text: Path, out: Path, *, ensure_normalized_probs: bool = False
) -> None:
    """Write the cost of each line `KEY WORD...` of TEXT."""
    ids_file, scores_file = scratch / "text.int", scratch / "loglikes.rnn"
    check_outputs([ids_file, scores_file, out], [text, *model_files(directory)])
    model = _as_kaldi_reads(directory, use_gpu=False, reverse=reverse)
    tokenizer, keys, sentences = model.tokenizer, [], []
    for number, (key, *words) in read_rows(text):
        keys.append(key)
        sentences.append(tokenizer.encode(list(map(tokenizer.word, words)), place(text, number)).ids)
    all_ids = Split.of(sentences, tokenizer.vocabulary.special.eos)
    scores = np.split(model.scorer.score(all_ids, ensure_normalized_probs).normalized, all_ids.offsets[1:-1])
    write_output_lines(ids_file, (" ".join([key, *map(str, ids)]) for key, ids in zip(keys, sentences)))
    per_id = (" ".join([key, *(f"{score:g}" for score in values)]) for key, values in zip(keys, scores))
    write_output_lines(scores_file, per_id)
    write_output_lines(out, (f"{key} {-values.sum(dtype=float):g}" for key, values in zip(keys, scores)))
