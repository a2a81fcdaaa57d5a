"""Rescoring n-best lists from files: read, score, tune if there are references, and write."""

import logging
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError, counted
from rnnlm.formats.files.output import is_output_stream
from rnnlm.model.final_model import model_files
from rnnlm.options.declaration import Settings, as_settings
from rnnlm.options.rescoring import WEIGHT, NbestOptions
from rnnlm.rescoring.lattices.decode_dir import DecodeDir, lang_symbols
from rnnlm.rescoring.lattices.old_lm import old_lm_files
from rnnlm.rescoring.nbest.hypotheses import Hypotheses, check_is_a_transcript, read_hypotheses, write_all, write_best
from rnnlm.rescoring.nbest.scored_lists import ScoredLists
from rnnlm.rescoring.nbest.tuning import Tuning, ngram_weights_to_try, tune
from rnnlm.rescoring.weights import (
    Weights,
    check_tuned_for,
    fingerprints,
    is_as_tuning_wrote_it,
    weights_of,
    write_weights_file,
)
from rnnlm.rescoring.word_errors.comparing import Comparison, normalized, sample_of
from rnnlm.rescoring.word_errors.edit_distance import cut_reference, errors_of_each
from rnnlm.rescoring.word_errors.recordings import find_recordings
from rnnlm.rescoring.word_errors.references import References, match_references, read_references
from rnnlm.scoring.opening import open_models
from rnnlm.workdir.ownership import check_named_outputs

_log = logging.getLogger(__name__)
_MIN_WORDS_FOR_TUNING = 2000


@dataclass(frozen=True)
class SavedTuning:
    tuning: Tuning
    path: Path | None


def _weights_path(out: Path, options: NbestOptions) -> Path | None:
    """By default it is beside OUT, unless that is a pipe or a device."""
    if options.ref is None:
        if options.output_config is not None:
            raise RnnlmError("--output-config saves tuned weights; give references to tune them on as --ref.")
        return None
    if options.output_config is not None:
        return options.output_config
    if is_output_stream(out):
        return None
    path = out.with_name(f"{out.name}.conf")
    if path.exists() and not (path.is_file() and is_as_tuning_wrote_it(path)):
        raise RnnlmError(f"{path}: the tuned weights would replace this file; name another with --output-config.")
    return path


def _input_files(model_paths: Sequence[Path], source: Path, options: NbestOptions) -> list[Path | None]:
    files = [source, options.ref, options.ngram, options.old_lm, options.hotwords, options.segments, options.utt2spk]
    for path in model_paths:
        files += model_files(path)
    if source.is_dir():
        files += DecodeDir(source).files()
    if options.lang is not None:
        files += [lang_symbols(options.lang), *old_lm_files(options.lang)]
    return files


def _saved_settings(weights: Weights, hypotheses: Hypotheses, options: NbestOptions) -> Settings:
    """With the options without which the weights would mean something else."""
    others: dict[str, object] = {
        "ngram": options.ngram and options.ngram.absolute(),
        "hotwords": options.hotwords and options.hotwords.absolute(),
        "normalize": options.normalize,
        "unk_penalty": options.unk_penalty,
        "reverse": options.reverse,
    }
    if options.context:
        others |= {"context": True, "cache_weight": options.cache_weight}
    others["score_columns"] = 2 if hypotheses.has_lm_score else 1
    if not hypotheses.from_lattices:
        others |= hypotheses.score_kind.as_options()
    return weights.as_settings() | as_settings(others)


def tune_on_texts(
    lists: ScoredLists,
    references: References,
    pieces: Mapping[str, list[int]],
    start: Weights,
    given: Container[str],
) -> Tuning:
    """`pieces` has the numbers of the lists that each reference is for. Errors count as in `wer --normalize true`."""
    source, offsets = lists.hypotheses.source, lists.offsets.tolist()
    sample = sample_of(filter(None, references.values()))
    comparison = Comparison.of(normalized(sample, lists.tokenizer.style.language), sample)
    errors, chosen, lengths = np.zeros(len(lists.texts), np.int64), [], []
    for key, numbers in pieces.items():
        if (text := references.get(key)) is None:
            continue
        reference = comparison.units(text, "the references", key)
        rows = [slice(offsets[number], offsets[number + 1]) for number in numbers]
        hypotheses = [[comparison.units(one, source, key) for one in lists.texts[some]] for some in rows]
        choices = [lists.first_pass[number] - offsets[number] for number in numbers]
        for some, piece, rivals in zip(rows, cut_reference(reference, hypotheses, choices), hypotheses):
            errors[some] = errors_of_each(piece, rivals)
            lengths.append(len(piece))
        chosen += numbers
    if not any(lengths):
        raise RnnlmError(f"{source}: the references of its utterances have no words; give some that do.")
    if sum(lengths) < _MIN_WORDS_FOR_TUNING:
        _log.warning(
            "%s: weights that are tuned on only %s stay near the defaults; "
            "give references for a few hundred utterances.",
            source,
            counted(sum(lengths), comparison.unit),
        )
    return tune(lists, np.array(chosen), errors, np.array(lengths), comparison.unit, start, given)


def rescore_nbest(
    model_paths: Sequence[Path],
    source: Path,
    out: Path,
    config: Path | None,
    options: NbestOptions,
    given: Container[str],
) -> SavedTuning | None:
    """`options` has those of `config` in it already. `given` names those that the user gave on the command line."""
    weights_path = _weights_path(out, options)
    check_named_outputs(
        [out, options.output_nbest, weights_path], [config, *_input_files(model_paths, source, options)]
    )

    check_is_a_transcript(out)

    references = None if options.ref is None else read_references(options.ref)
    hypotheses = read_hypotheses(source, options)
    weights = weights_of(options, len(model_paths), hypotheses.has_lm_score)
    recordings = find_recordings(hypotheses.lists, options.segments, options.utt2spk)
    if references is not None:
        utterances = [nbest.utterance for nbest in hypotheses.lists]
        pieces = match_references(hypotheses.source, utterances, recordings, references, if_missing="left out")
    if options.context:
        if recordings is None:
            raise RnnlmError(
                f"{hypotheses.source}: --context needs the recording of each utterance; "
                'add --segments or --utt2spk, or give each JSON line a "recording".'
            )
        hypotheses = replace(hypotheses, recordings=list(recordings.values()))
    models = open_models(model_paths, options).each()
    if references is None:
        check_tuned_for(models, options)
    ngram_weights = ngram_weights_to_try(weights, is_tuned=references is not None and "ngram_weight" not in given)
    lists = ScoredLists(hypotheses, models, options.normalize, ngram_weights)
    lists.warn_of_unknown_words()

    result = None
    if references is not None:
        result = SavedTuning(tune_on_texts(lists, references, pieces, weights, given), weights_path)
        weights = result.tuning.weights
    elif weights.weight == WEIGHT and options.acwt is None:
        lists.warn_of_imbalance(weights)

    write_best(out, lists.rescored(weights))
    if options.output_nbest is not None:
        write_all(options.output_nbest, hypotheses, lists.rescored(weights))
    if weights_path is not None:
        settings = _saved_settings(weights, hypotheses, options) | {"tuned_for": fingerprints(models)}
        write_weights_file(weights_path, model_paths, settings)
    return result
