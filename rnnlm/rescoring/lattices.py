"""Rescoring a decode folder: graph cost - weight x the old LM's cost + weight x the new one's."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rnnlm.formats.atomic import write_lines
from rnnlm.formats.lattices import Lattice
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.rescoring.decode_dir import DecodeDir, lang_words
from rnnlm.rescoring.lattice_batch import LatticeBatch, RescoredLattice
from rnnlm.rescoring.old_lm import OldLm, open_old_lm
from rnnlm.rescoring.paths import SortedLattice, reversed_lattice, sort_lattice
from rnnlm.rescoring.search import Search
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.text_scorer import TextScorer

_log = logging.getLogger(__name__)
# A batch is full at either. More would take more memory and give the network no larger a share of the time.
_LATTICES_AT_ONCE = 32
_ARCS_AT_ONCE = 30_000


def _batches(graphs: Iterable[SortedLattice]) -> Iterator[list[SortedLattice]]:
    batch: list[SortedLattice] = []
    for graph in graphs:
        batch.append(graph)
        if len(batch) == _LATTICES_AT_ONCE or sum(one.lattice.num_arcs for one in batch) >= _ARCS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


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
    return [
        replace(
            second,
            lattice=sort_lattice(reversed_lattice(second.lattice)).lattice,
            reached_max_arcs=first.reached_max_arcs or second.reached_max_arcs,
        )
        for first, second in zip(without_lm, with_lm)
    ]


def rescore_lattices(lang: Path, model: Path, in_decode: Path, out_decode: Path, options: LatticeOptions) -> None:
    source, target = DecodeDir(in_decode), DecodeDir(out_decode)
    target.check_is_not(source)
    jobs, words = source.jobs(), lang_words(lang)
    old_lm = open_old_lm(lang, words, options)
    text_scorer = TextScorer(model, reverse=options.reverse)
    new_lm = text_scorer.word_stepper(words, options.normalize, options.unk_penalty)

    def rescored(job: int) -> Iterator[Lattice]:
        count = empty = limited = 0
        for batch in _batches(source.lattices(job, len(words))):
            old_lm.forget()
            rescore = _rescore_backwards if text_scorer.tokenizer.reverse else _rescore_forwards
            for result in rescore(batch, old_lm, new_lm, options.weight, options):
                count, empty, limited = (
                    count + 1,
                    empty + (not len(result.lattice.words)),
                    limited + result.reached_max_arcs,
                )
                yield result.lattice
        summary = f"{target.archive(job)}: rescored {count} lattices, taking out {old_lm.path}."
        summary += f" {empty} have no path, and stay empty." * bool(empty)
        summary += f" {limited} were pruned further to keep within --max-arcs." * bool(limited)
        _log.info("%s", summary)
        write_lines(target.log(job), [summary])

    for job in jobs:
        target.write(job, rescored(job), options.binary)
    target.finish(jobs)
