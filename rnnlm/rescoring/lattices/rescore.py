"""Rescoring a decode folder: graph cost - weight x the old LM's cost + weight x the new ones'."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.cores import usable_cores
from rnnlm.errors import counted
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.kaldi.lattice_writer import lattice_bytes
from rnnlm.launch.workers import forked_map
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.rescoring.lattices.batch import LatticeBatch, RescoredLattice
from rnnlm.rescoring.lattices.decode_dir import DecodeDir, lang_words
from rnnlm.rescoring.lattices.old_lm import OldLm, open_old_lm
from rnnlm.rescoring.lattices.old_lm_check import check_old_lm
from rnnlm.rescoring.lattices.paths import SortedLattice, reversed_lattice, sort_lattice
from rnnlm.rescoring.lattices.search import Search
from rnnlm.rescoring.weights import Weights, check_tuned_for, weights_of
from rnnlm.scoring.opening import is_unknown_to_all, open_models
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.word_model import WordModel
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.threads import one_blas_thread

_log = logging.getLogger(__name__)
# A batch is full at either. More would take more memory and give the network no larger a share of the time.
_LATTICES_AT_ONCE = 32
_ARCS_AT_ONCE = 30_000
_LATTICES_BETWEEN_LINES = 500
_MOST_WORKERS = 6  # One process reads and writes for them all, and that is a sixth of the work.


def _batches(graphs: Iterable[SortedLattice]) -> Iterator[list[SortedLattice]]:
    batch: list[SortedLattice] = []
    for graph in graphs:
        batch.append(graph)
        if len(batch) == _LATTICES_AT_ONCE or sum(one.lattice.num_arcs for one in batch) >= _ARCS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def _keeping_limits(earlier: list[RescoredLattice], later: list[RescoredLattice]) -> list[RescoredLattice]:
    """The later pass's results, which count as limited by `max_arcs` if either pass was."""
    return [
        replace(second, reached_max_arcs=first.reached_max_arcs or second.reached_max_arcs)
        for first, second in zip(earlier, later)
    ]


def _rescore_forwards(
    graphs: list[SortedLattice], old_lm: OldLm, new_lm: Stepper, weight: float, options: LatticeOptions
) -> list[RescoredLattice]:
    first_pass_costs = [graph.lattice.costs(options.acoustic_scale) for graph in graphs]
    return Search(LatticeBatch(graphs, first_pass_costs, options.acoustic_scale), old_lm, new_lm, weight, options).run()


def _rescore_backwards(
    graphs: list[SortedLattice], old_lm: OldLm, new_lm: Stepper, weight: float, options: LatticeOptions
) -> list[RescoredLattice]:
    """The old LM reads forwards, so it comes out in a pass of its own."""
    first_pass_costs = [graph.lattice.costs(options.acoustic_scale) for graph in graphs]
    batch = LatticeBatch(graphs, first_pass_costs, options.acoustic_scale)
    without_lm = Search(batch, old_lm, None, weight, replace(options, beam=math.inf)).run()

    reversed_graphs, reversed_costs = [], []
    for result, costs in zip(without_lm, first_pass_costs):
        graph = sort_lattice(reversed_lattice(result.lattice))
        with_final_weight = np.append(costs[result.input_arcs], 0)
        reversed_graphs.append(graph)
        reversed_costs.append(with_final_weight[graph.input_arcs])
    batch = LatticeBatch(reversed_graphs, reversed_costs, options.acoustic_scale)
    with_lm = Search(batch, None, new_lm, weight, options).run()
    turned_back = [
        replace(result, lattice=sort_lattice(reversed_lattice(result.lattice)).lattice) for result in with_lm
    ]
    return _keeping_limits(without_lm, turned_back)


class _WordCosts:
    """What a word costs in any context. Lattices have few of the lexicon's words, so each is priced when met."""

    def __init__(self, words: list[str], models: Sequence[WordModel], weights: Weights) -> None:
        self._words, self._models, self._weights = words, models, weights
        self._costs = np.full(len(words), np.nan)
        self._costs[0] = 0  # an arc with no word

    def _priced(self, words: list[str]) -> Floats:
        weights, first_model = self._weights, self._models[0]
        costs = np.array([weights.word_penalty + weights.letter_penalty * len(word) for word in words], np.float64)
        if weights.oov_penalty != 0:
            costs[[is_unknown_to_all(self._models, word) for word in words]] += weights.oov_penalty
        if weights.unigram_weight > 0:
            costs += weights.unigram_weight * first_model.unigram(words)
        return costs

    def of(self, ids: Ints) -> Floats:
        new_ids = sorted(set(ids[np.isnan(self._costs[ids])].tolist()))
        if new_ids:
            self._costs[new_ids] = self._priced([self._words[index] for index in new_ids])
        return self._costs[ids]


@dataclass(frozen=True)
class _Pass:
    stepper: Stepper
    weight: float
    is_backward: bool


@dataclass(frozen=True)
class _Entry:
    """A rescored lattice as the archive holds it."""

    content: bytes
    is_empty: bool
    reached_max_arcs: bool


class _LatticeRescorer:
    """Each model in turn takes its share of the weight from the old LM, which sums to the same as all at once."""

    def __init__(
        self, words: list[str], old_lm: OldLm, models: list[WordModel], weights: Weights, options: LatticeOptions
    ) -> None:
        self._old_lm, self._options = old_lm, options
        self._word_costs = _WordCosts(words, models, weights)
        self._passes = [
            _Pass(model.stepper(words, options.normalize), weights.weight * share, model.tokenizer.reverse)
            for model, share in zip(models, weights.model_shares)
            if share > 0
        ]

    def _with_word_costs(self, graph: SortedLattice) -> SortedLattice:
        lattice = graph.lattice
        return replace(graph, lattice=replace(lattice, graph=lattice.graph + self._word_costs.of(lattice.words)))

    def _run(self, one: _Pass, graphs: list[SortedLattice]) -> list[RescoredLattice]:
        rescore = _rescore_backwards if one.is_backward else _rescore_forwards
        return rescore(graphs, self._old_lm, one.stepper, one.weight, self._options)

    def rescore(self, graphs: list[SortedLattice]) -> list[_Entry]:
        self._old_lm.forget()
        first, *others = self._passes
        results = self._run(first, [self._with_word_costs(graph) for graph in graphs])
        for one in others:
            results = _keeping_limits(results, self._run(one, [sort_lattice(result.lattice) for result in results]))
        return [
            _Entry(lattice_bytes(one.lattice, self._options.binary), one.lattice.num_arcs == 0, one.reached_max_arcs)
            for one in results
        ]


@dataclass
class _JobCounts:
    lattices: int = 0
    empty: int = 0
    at_max_arcs: int = 0

    def add(self, entry: _Entry) -> None:
        self.lattices += 1
        self.empty += entry.is_empty
        self.at_max_arcs += entry.reached_max_arcs

    def summary(self, old_lm: Path) -> str:
        sentences = [f"rescored {counted(self.lattices, 'lattice')}, taking out {old_lm}."]
        if self.empty:
            sentences.append(f"{self.empty} have no path, and stay empty.")
        if self.at_max_arcs:
            sentences.append(f"{self.at_max_arcs} were pruned further to keep within --max-arcs.")
        return " ".join(sentences)


def _warn_of_unknown_words(decode: DecodeDir, words: list[str], tokenizer: Tokenizer) -> None:
    graphs = islice(decode.all_lattices(len(words)), _LATTICES_AT_ONCE)
    ids = (word for graph in graphs for word in graph.lattice.words.tolist() if word != 0)
    warn_of_unknown_words(decode.path, Counter(tokenizer.word(words[word]) for word in ids), tokenizer)


def _num_workers(threads: int, options: LatticeOptions) -> int:
    """`threads` are those that BLAS may use, so that the usual variables limit the workers too."""
    if options.use_gpu:  # CUDA does not survive a fork.
        return 1
    return min(threads, usable_cores(), _MOST_WORKERS)


def rescore_lattices(
    lang: Path, model_paths: Sequence[Path], in_decode: Path, out_decode: Path, options: LatticeOptions
) -> None:
    source, target = DecodeDir(in_decode), DecodeDir(out_decode)
    target.check_can_take_results(source)
    weights = weights_of(options, len(model_paths))
    jobs, words = source.jobs(), lang_words(lang)
    old_lm = open_old_lm(lang, words, options)
    check_old_lm(source, words, old_lm, is_named=options.old_lm is not None)
    models = open_models(model_paths, options).each()
    check_tuned_for(models, options)
    _warn_of_unknown_words(source, words, models[0].tokenizer)
    rescorer = _LatticeRescorer(words, old_lm, models, weights, options)

    def contents(job: int, entries: Iterable[_Entry], counts: _JobCounts) -> Iterator[bytes]:
        for entry in entries:
            counts.add(entry)
            if counts.lattices % _LATTICES_BETWEEN_LINES == 0:
                _log.info("%s: %s so far.", source.archive(job), counted(counts.lattices, "lattice"))
            yield entry.content

    with (
        one_blas_thread() as threads,
        forked_map(rescorer.rescore, _num_workers(threads, options)) as rescore_batches,
        target.replacing(jobs) as new,
    ):
        for job in jobs:
            counts = _JobCounts()
            entries = chain.from_iterable(rescore_batches(_batches(source.lattices(job, len(words)))))
            new.write(job, contents(job, entries, counts))
            summary = f"{target.archive(job)}: {counts.summary(old_lm.path)}"
            _log.info("%s", summary)
            write_lines(new.log(job), [summary])
