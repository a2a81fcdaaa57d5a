"""`rnnlm export-vosk`: a model as a Vosk model's RNNLM, or mixed into a small one's grammar."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.export.arpa.exporting import dev_sentences, ngram_model_of, weight_of_general_lm
from rnnlm.export.arpa.teacher import Progress
from rnnlm.export.exporter import write_checked
from rnnlm.export.vosk.changes import VoskChanges, changing
from rnnlm.export.vosk.grammar import VoskGrammar, in_graph_words, mixed_grammar
from rnnlm.export.vosk.rnnlm_folder import RnnlmFolder
from rnnlm.export.vosk.words import MissingWords, check_some_word_is_shared, find_missing_words, graph_spellings
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.vosk import VoskDir, missing_words_file, read_word_ids, spellings_by_id
from rnnlm.model.final_model import load_final_model
from rnnlm.model.nnet3.graph import Graph
from rnnlm.ngram.pruning import check_room_for_words
from rnnlm.options.arpa import DISTILLED_NGRAMS, ArpaOptions
from rnnlm.options.vosk import GROWTH, VoskOptions
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
_LEAST_OWN_NGRAMS = 500_000  # a small grammar is best pruned only once, as a mixture


@dataclass(frozen=True)
class GrammarFigures:
    old_ngrams: int
    ngrams: int
    mix_weight: float  # of the old grammar
    # On the dev sentences' words that the old grammar has. None without any.
    old_dev_perplexity: float | None
    dev_perplexity: float | None


@dataclass(frozen=True)
class VoskExport:
    """What was done."""

    written: list[Path]
    backup: Path | None  # of the earlier RNNLM, or of the model's own grammar
    missing_words: MissingWords
    missing_words_file: Path
    rnnlm_megabytes: float | None = None  # of the word vectors
    grammar: GrammarFigures | None = None
    ngram_megabytes: float = 0.0  # of the files that were added beside an RNNLM


@dataclass(frozen=True)
class _Part:
    """One file or folder of an export."""

    place: Path
    write: Callable[[Path], None]
    score_difference: Callable[[Path], float] | None = None


@dataclass(frozen=True)
class VoskExporter:
    parts: list[_Part]
    progress: Progress
    tolerance: float = 1e-3

    def write(self, folder: Path) -> None:
        for done, part in enumerate(self.parts):
            self.progress("Writing", done / len(self.parts))
            part.write(folder / part.place.name)
        self.progress("Writing", 1)

    def score_difference(self, folder: Path) -> float:
        self.progress("Checking", 0)
        differences = [part.score_difference(folder / part.place.name) for part in self.parts if part.score_difference]
        self.progress("Checking", 1)
        return float(np.max(differences))


def _install(parts: list[_Part], changes: VoskChanges, progress: Progress) -> Path | None:
    """Returns the backup of the earlier RNNLM, if one was made."""
    write_checked(VoskExporter(parts, progress), changes.aside)
    return changes.install([part.place for part in parts])


def _rescoring_parts(vosk: VoskDir, grammar: VoskGrammar) -> list[_Part]:
    """Vosk ignores an RNNLM unless it has both. With these it takes the grammar's scores out and puts them back."""
    return [
        _Part(vosk.subtracted_lm, grammar.write_subtracted_lm, grammar.difference_from_fst),
        _Part(vosk.added_lm, grammar.write_added_lm, grammar.difference_from_added_lm),
    ]


def _check_units(source: Path, tokenizer: Tokenizer) -> None:
    if not tokenizer.has_word_units:
        raise RnnlmError(
            f"{source}: its units are smaller than words, and Vosk asks for one score for each whole word; "
            "train a model of words on the same text."
        )


def _export_rnnlm(source: Path, changes: VoskChanges, options: VoskOptions, progress: Progress) -> VoskExport:
    vosk, ids = changes.vosk, read_word_ids(changes.vosk)
    for path in (vosk.subtracted_lm, vosk.added_lm):
        if not vosk.is_small and not path.exists():
            raise RnnlmError(
                f"{path}: without this file Vosk would silently ignore the RNNLM, and it cannot be made from "
                f"{vosk.whole_graph.name}; use a Vosk model that has a rescore folder, or a small one."
            )
    model, tokenizer = load_final_model(source)
    _check_units(source, tokenizer)
    if tokenizer.reverse:
        raise RnnlmError(f"{source}: this is a backward model, which Vosk cannot use; train one without --reverse.")
    missing = find_missing_words(source, tokenizer, graph_spellings(spellings_by_id(ids).values(), tokenizer))
    parts = []
    if vosk.is_small and not (changes.is_users(vosk.subtracted_lm) and changes.is_users(vosk.added_lm)):
        progress("Reading the grammar", 0)
        parts = _rescoring_parts(vosk, VoskGrammar.read(vosk.grammar, ids))
        parts = [part for part in parts if not changes.is_users(part.place)]
        progress("Reading the grammar", 1)
    rnnlm = RnnlmFolder.of(model, tokenizer, ids, options.unk_penalty, missing.for_the_vosk_model(tokenizer))
    backup = _install([*parts, _Part(vosk.rnnlm, rnnlm.write, rnnlm.score_difference)], changes, progress)
    if warning := Graph(model.nnet).delay_warning():
        _log.warning("%s", warning)
    written = [*(part.place for part in parts), vosk.rnnlm]
    result = VoskExport(written, backup, missing, missing_words_file(vosk.rnnlm), rnnlm.megabytes)
    return replace(result, ngram_megabytes=sum(part.place.stat().st_size for part in parts) / 1e6)


def _check_small(vosk: VoskDir) -> None:
    if not vosk.is_small:
        raise RnnlmError(
            f"{vosk.path}: its grammar is compiled into {vosk.whole_graph.name}, and only a small model's Gr.fst can "
            "be replaced; leave out --first-pass, or build a new graph from the file of rnnlm export-arpa."
        )


def _own_options(options: VoskOptions, num_words: int, max_ngrams: int) -> ArpaOptions:
    """Our own model need be no larger than the grammar is to be, nor by default than `export-arpa` would make it."""
    size = max_ngrams if options.max_ngrams else min(max_ngrams, DISTILLED_NGRAMS)
    return ArpaOptions(
        use_gpu=options.use_gpu,
        order=options.order,
        max_ngrams=max(size, _LEAST_OWN_NGRAMS) + num_words,
        distil=options.distil,
        sample_words=options.sample_words,
    )


def _new_grammar(
    source: Path,
    tokenizer: Tokenizer,
    old: VoskGrammar,
    spellings: dict[str, str],
    options: VoskOptions,
    progress: Progress,
) -> tuple[VoskGrammar, GrammarFigures]:
    new_words = {spellings[word] for word in tokenizer.known_words if word in spellings} - old.model.ids.keys()
    max_ngrams = options.max_ngrams or round(GROWTH * len(old.model)) + len(new_words)
    check_room_for_words(len(old.model.words) + len(new_words), max_ngrams)
    ours = ngram_model_of(source, _own_options(options, len(tokenizer.vocabulary), max_ngrams), progress)
    ours = in_graph_words(ours, spellings, tokenizer.unknown)
    shared = {word for word in tokenizer.known_words if spellings.get(word) in old.model.ids}
    dev = [[spellings[word] for word in words if word in shared] for words in dev_sentences(source)]
    weight = options.mix_weight or weight_of_general_lm(old.model, ours, dev)
    new = mixed_grammar(old, ours, weight, max_ngrams, progress)
    return new, GrammarFigures(len(old.model), len(new.model), weight, old.perplexity(dev), new.perplexity(dev))


def _export_grammar(source: Path, changes: VoskChanges, options: VoskOptions, progress: Progress) -> VoskExport:
    vosk = changes.vosk
    ids, words_file = read_word_ids(vosk), missing_words_file(vosk.path)
    _check_small(vosk)
    if changes.is_users(words_file):
        raise RnnlmError(f"{words_file}: it is not as an export left it, and would be replaced; move it away.")
    _, tokenizer = load_final_model(source)
    _check_units(source, tokenizer)
    progress("Reading the grammar", 0)
    old = VoskGrammar.read(changes.original_grammar(), ids)
    progress("Reading the grammar", 1)
    spellings = graph_spellings(old.usable_words, tokenizer)
    check_some_word_is_shared(source, tokenizer, spellings)
    missing = find_missing_words(source, tokenizer, spellings)
    new, figures = _new_grammar(source, tokenizer, old, spellings, options, progress)

    # Files for rescoring that we made from the old grammar would bring its scores back.
    parts = [part for part in _rescoring_parts(vosk, new) if changes.is_ours(part.place)]
    parts.append(_Part(vosk.grammar, new.write, new.difference_from_fst))
    word_list = _Part(words_file, partial(write_lines, lines=missing.for_the_vosk_model(tokenizer)))
    _install([*parts, word_list], changes, progress)
    if changes.is_users(vosk.subtracted_lm):
        _log.info("%s is the model's own and is kept, so rescoring adds what it did before.", vosk.rescore)
    return VoskExport([part.place for part in parts], vosk.original_grammar, missing, words_file, grammar=figures)


def export_vosk(source: Path, vosk: VoskDir, options: VoskOptions, progress: Progress) -> VoskExport:
    export_by_route = _export_grammar if options.first_pass else _export_rnnlm
    with changing(vosk) as changes:
        return export_by_route(source, changes, options, progress)
