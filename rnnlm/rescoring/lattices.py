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
from rnnlm.rescoring.old_lm import OldLm, open_old_lm
from rnnlm.rescoring.paths import Ordered, ordered, reversed_lattice
from rnnlm.rescoring.search import Composed, Search
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.text_scorer import TextScorer

_log = logging.getLogger(__name__)
# A batch is full at either. More would take more memory and give the network no larger a share of the time.
_LATTICES_AT_ONCE = 32
_ARCS_AT_ONCE = 30_000


def _batches(graphs: Iterable[Ordered]) -> Iterator[list[Ordered]]:
    batch: list[Ordered] = []
    for graph in graphs:
        batch.append(graph)
        if len(batch) == _LATTICES_AT_ONCE or sum(len(one.origins) for one in batch) >= _ARCS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def rescore_batch(
    graphs: list[Ordered], old_lm: OldLm, new_lm: Stepper, options: LatticeOptions, backward: bool
) -> list[Composed]:
    old_lm.forget()
    guides = [graph.lattice.graph + options.acoustic_scale * graph.lattice.acoustic for graph in graphs]
    if not backward:
        return Search(graphs, guides, old_lm, new_lm, options).run()
    # The old LM reads forwards, so it comes out in a pass of its own.
    bare = Search(graphs, guides, old_lm, None, replace(options, beam=math.inf)).run()
    turned = [ordered(reversed_lattice(one.lattice)) for one in bare]
    guides = [np.append(guide[one.origins], 0)[graph.origins] for guide, one, graph in zip(guides, bare, turned)]
    return [
        Composed(ordered(reversed_lattice(one.lattice)).lattice, one.origins, one.was_limited or first.was_limited)
        for first, one in zip(bare, Search(turned, guides, None, new_lm, options).run())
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
            for result in rescore_batch(batch, old_lm, new_lm, options, text_scorer.tokenizer.reverse):
                count, empty, limited = count + 1, empty + (not len(result.lattice.words)), limited + result.was_limited
                yield result.lattice
        summary = f"{target.archive(job)}: rescored {count} lattices, taking out {old_lm.path}."
        summary += f" {empty} have no path, and stay empty." * bool(empty)
        summary += f" {limited} were pruned further to keep within --max-arcs." * bool(limited)
        _log.info("%s", summary)
        write_lines(target.log(job), [summary])

    for job in jobs:
        target.write(job, rescored(job), options.binary)
    target.finish(jobs)
