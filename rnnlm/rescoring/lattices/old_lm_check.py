"""Whether the old LM is the one that made the lattices. Taking out any other spoils their costs."""

import logging
from itertools import chain, islice

import numpy as np

from rnnlm.errors import RnnlmError, quoted
from rnnlm.options.rescoring import ACWT
from rnnlm.rescoring.lattices.decode_dir import DecodeDir
from rnnlm.rescoring.lattices.old_lm import OldLm, sentence_costs
from rnnlm.rescoring.lattices.paths import LatticePath, best_paths

_log = logging.getLogger(__name__)
_LATTICES_LOOKED_AT = 40
_PATHS_OF_EACH = 20
_MIN_RIVAL_PATHS = 20
# On lattices from Kaldi's decoder their own trigram explains 99.6%, and a bigram of the same text 86%.
_MIN_EXPLAINED_VARIANCE = 0.88


def _check_words(lists: list[list[LatticePath]], words: list[str], old_lm: OldLm) -> None:
    used = np.array(sorted({word for paths in lists for path in paths for word in path.words}), np.int64)
    lacking = used[old_lm.lacks(used)]
    if len(lacking) > len(used) / 2:
        raise RnnlmError(
            f"{old_lm.path}: it lacks {len(lacking)} of {len(used)} words of the lattices, such as "
            f"{quoted(words[lacking[0]])}, or has them in another case; give the LM that they were made with."
        )


def _explained_variance(lists: list[list[LatticePath]], old_lm: OldLm) -> float:
    """The share of the differences in graph cost, between the paths of a lattice, that the old LM accounts for.

    The graph's other costs, of transitions and silence, differ little but for the number of words.
    """
    paths = list(chain(*lists))
    sentences = [path.words for path in paths]
    rows = np.column_stack(
        [[path.graph for path in paths], sentence_costs(old_lm, sentences), list(map(len, sentences))]
    )
    by_lattice = np.split(rows, np.cumsum([len(one) for one in lists])[:-1])
    differences = [some - some.mean(axis=0) for some in by_lattice]
    graph_costs, lm_costs, lengths = np.concatenate(differences).T
    rest = graph_costs - lm_costs
    if lengths.any():
        rest -= lengths * (rest @ lengths) / (lengths @ lengths)
    return 1 - rest.var() / max(graph_costs.var(), 1e-6)


def check_old_lm(decode: DecodeDir, words: list[str], old_lm: OldLm, is_named: bool) -> None:
    """One that the user has named is taken in spite of doubts, since a graph's other costs can be large."""
    graphs = islice(decode.all_lattices(len(words)), _LATTICES_LOOKED_AT)
    lists = [best_paths(graph, ACWT, _PATHS_OF_EACH) for graph in graphs]
    _check_words(lists, words, old_lm)
    with_rivals = [paths for paths in lists if len(paths) > 1]
    if decode.was_rescored or sum(len(paths) - 1 for paths in with_rivals) < _MIN_RIVAL_PATHS:
        return
    explained = _explained_variance(with_rivals, old_lm)
    if explained >= _MIN_EXPLAINED_VARIANCE:
        return
    problem = (
        f"{old_lm.path}: it explains only {max(0.0, explained):.0%} of the variance of the graph costs in "
        f"{decode.path}, so it may not be the LM that made those lattices"
    )
    if not is_named:
        raise RnnlmError(f"{problem}; name that one with --old-lm, even if it is this one.")
    _log.warning("%s.", problem)
