"""Rescoring n-best lists, from lattices or from any recogniser, and tuning the weights on references."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.formats.table import table_lines
from rnnlm.formats.text_file import read_rows
from rnnlm.options.declaration import flag
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.decode_dir import DecodeDir, lang_words, required_lang
from rnnlm.rescoring.old_lm import OldLm, open_old_lm
from rnnlm.rescoring.paths import best_paths
from rnnlm.rescoring.wer import count_errors
from rnnlm.scoring.stepper import Stepper, scores_sharing_prefixes
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.sentences import unwrapped

_WEIGHTS = [tenths / 10 for tenths in range(11)]
_ACWT_FACTORS = [2.0, 1.4, 1.2, 1.0, 0.85, 0.7, 0.5]
_WORD_PENALTIES = [0.0, -0.5, 0.5, -1.0, 1.0, -2.0]


@dataclass(frozen=True)
class Candidate:
    """Costs are minus natural-log scores."""

    utterance: str
    words: tuple[int, ...]
    acoustic: float = 0.0
    graph: float = 0.0  # includes `old_lm`
    old_lm: float = 0.0


@dataclass(frozen=True)
class Weights:
    weight: float
    acwt: float
    word_penalty: float


def read_nbest(path: Path, score_columns: int, are_costs: bool) -> tuple[list[Candidate], list[str]]:
    """Lines are `UTTERANCE ACOUSTIC [LM] WORD...`. Returns the words too, which the candidates hold by number."""
    ids: dict[str, int] = {}
    candidates = []
    for number, (utterance, *fields) in read_rows(path):
        try:
            costs = [float(field) * (1 if are_costs else -1) for field in fields[:score_columns]]
        except ValueError:
            costs = []
        if len(costs) < score_columns or not all(map(math.isfinite, costs)):
            raise RnnlmError(
                f"{place(path, number)}: expected an utterance, {score_columns} scores, then words; "
                "say how many scores there are with --score-columns."
            )
        words = tuple(ids.setdefault(word, len(ids)) for word in unwrapped(fields[score_columns:], place(path, number)))
        candidates.append(Candidate(utterance, words, costs[0], sum(costs[1:]), sum(costs[1:])))
    if not candidates:
        raise RnnlmError(f"{path}: there are no hypotheses in it; give one on each line.")
    return candidates, list(ids)


def nbest_of_lattices(decode: DecodeDir, num_words: int, old_lm: OldLm, acwt: float, count: int) -> list[Candidate]:
    candidates = []
    for graph in decode.all_lattices(num_words):
        old_lm.forget()
        key = graph.lattice.key
        paths = best_paths(graph, acwt, count)
        candidates += [
            Candidate(key, one.words, one.acoustic, one.graph, old_lm.sentence_cost(one.words)) for one in paths
        ]
        candidates += [] if paths else [Candidate(key, ())]
    return candidates


def model_costs(model: TextScorer, stepper: Stepper, sentences: list[tuple[int, ...]]) -> Floats:
    as_read = list(map(model.tokenizer.in_reading_order, sentences))
    return np.array([-scores.sum() for scores in scores_sharing_prefixes(stepper, as_read)])


class NbestLists:
    def __init__(self, candidates: list[Candidate], words: list[str], new_costs: Floats) -> None:
        numbers: dict[str, int] = {}
        self._owners = np.array([numbers.setdefault(one.utterance, len(numbers)) for one in candidates], np.int64)
        self._candidates, self._words = candidates, words
        self._terms = np.array([(one.graph, -one.old_lm, one.acoustic, len(one.words)) for one in candidates]).reshape(
            -1, 4
        )
        self._terms[:, 1] += new_costs

    def _spelt(self, candidate: Candidate) -> list[str]:
        return [self._words[word] for word in candidate.words]

    def _winners(self, weights: Weights) -> Ints:
        order = np.lexsort([self._terms @ [1, weights.weight, weights.acwt, weights.word_penalty], self._owners])
        return order[np.diff(self._owners[order], prepend=-1) != 0]

    def best(self, weights: Weights) -> dict[str, list[str]]:
        return {(one := self._candidates[index]).utterance: self._spelt(one) for index in self._winners(weights)}

    def tune(self, references: dict[str, list[str]], start: Weights) -> tuple[Weights, Iterator[str]]:
        """The weights with fewest errors, and a table of WER round them. Only utterances with a reference count."""
        errors = np.array(
            [
                count_errors(references[one.utterance], self._spelt(one)) if one.utterance in references else 0
                for one in self._candidates
            ]
        )
        size = sum(len(references.get(key, ())) for key in {one.utterance for one in self._candidates})
        if not size:
            raise RnnlmError("no utterance has a reference; check that both files use the same ids.")
        acwts = [float(f"{start.acwt * factor:.3g}") for factor in _ACWT_FACTORS]
        settings = itertools.product(_WEIGHTS, acwts, _WORD_PENALTIES)
        rates = {(one := Weights(*values)): 100 * errors[self._winners(one)].sum() / size for values in settings}
        # Among equals, the nearest to what was asked for.
        best = min(rates, key=lambda one: (rates[one], math.dist(vars(one).values(), vars(start).values())))
        rows = [["weight \\ acwt", *map(str, acwts)]]
        for weight in _WEIGHTS:
            cells = [Weights(weight, acwt, best.word_penalty) for acwt in acwts]
            rows.append([str(weight), *(f"{'*' * (cell == best)}{rates[cell]:.2f}" for cell in cells)])
        return best, table_lines(rows)


def rescore_nbest(model: Path, source: Path, out: Path, options: NbestOptions) -> list[str]:
    """Returns the lines that report the tuning, if there are references."""
    references = read_keyed_text(options.ref) if options.ref else None
    if any(out.exists() and out.samefile(path) for path in (source, options.ref) if path and path.exists()):
        raise RnnlmError(f"{out}: the result would overwrite an input; give another name.")
    if not source.is_dir():
        candidates, words = read_nbest(source, options.score_columns, options.costs)
    else:
        lang = required_lang(options.lang, source)
        words = lang_words(lang)
        old_lm = open_old_lm(lang, words, options)
        candidates = nbest_of_lattices(DecodeDir(source), len(words), old_lm, options.acoustic_scale, options.n)
    scorer = TextScorer(model, reverse=options.reverse)
    stepper = scorer.word_stepper(words, options.normalize, options.unk_penalty)
    lists = NbestLists(candidates, words, model_costs(scorer, stepper, [one.words for one in candidates]))
    weights, lines = Weights(options.weight, options.acoustic_scale, options.word_penalty), []
    if references is not None:
        weights, table = lists.tune(references, weights)
        chosen = " ".join(f"{flag(name)} {value:g}" for name, value in vars(weights).items())
        lines = [f"WER at word penalty {weights.word_penalty:g}:", *table, f"Best (*), and used for {out}: {chosen}"]
    write_lines(out, (" ".join([key, *best]) for key, best in lists.best(weights).items()))
    return lines
