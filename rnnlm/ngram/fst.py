"""A back-off model to and from an acceptor over a recogniser's word labels."""

from collections.abc import Mapping

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.arpa import LOG_ZERO, Ngrams
from rnnlm.formats.fst.backoff import BOS_LABEL, NO_LABEL, BackoffFst
from rnnlm.formats.symbols import BOS, EOS
from rnnlm.ngram.model import ROOT, NgramModel, sorted_set

_BOS_ID, _EOS_ID = 0, 1
_ROUNDING = 1e-5  # a back-off weight so near to one is not worth a state


def _log_weights(costs: Floats) -> Floats:
    return np.maximum(-costs, LOG_ZERO).astype(np.float32)


def _words_of(fst: BackoffFst, spellings: Mapping[int, str]) -> tuple[list[str], Ints]:
    """The model's words, and their ids by label."""
    labels = sorted_set([fst.arcs.columns, fst.oldest_labels])
    labels = labels[labels != BOS_LABEL]
    try:
        words = [BOS, EOS, *(spellings[label] for label in labels.tolist())]
    except KeyError as label:
        raise RnnlmError(f"its label {label} is no word's id; restore the words.txt that it was built with.") from None
    ids = np.full(labels.max(initial=BOS_LABEL) + 1, _BOS_ID, np.int32)
    ids[labels] = np.arange(_EOS_ID + 1, len(words))
    return words, ids


def _with_every_word(unigrams: Ngrams, num_words: int) -> Ngrams:
    log_probs, backoffs = np.full(num_words, LOG_ZERO, np.float32), np.zeros(num_words, np.float32)
    log_probs[unigrams.ids[:, 0]] = np.nan_to_num(unigrams.log_probs, nan=LOG_ZERO)
    backoffs[unigrams.ids[:, 0]] = unigrams.backoffs
    return Ngrams(np.arange(num_words)[:, None], log_probs, backoffs)


def model_of(fst: BackoffFst, spellings: Mapping[int, str]) -> NgramModel:
    """`spellings` has the word of each label."""
    words, ids = _words_of(fst, spellings)
    sources, targets = fst.arcs.row_of_entries(), fst.targets()
    # An arc into a deeper state is the n-gram that is that state's history, and so has its back-off weight.
    goes_deeper = fst.depths[targets] > fst.depths[sources]
    arc_backoffs = np.where(goes_deeper, _log_weights(fst.backoff_costs[targets]), np.float32(0))
    is_entered = np.zeros(len(fst), bool)
    is_entered[targets[goes_deeper]] = True

    def history_ids(states: Ints, depth: int) -> Ints:
        return ids[fst.histories[states, :depth][:, ::-1]]

    orders = []
    for depth, level in enumerate(fst.levels):
        arcs = slice(fst.arcs.offsets[level.start], fst.arcs.offsets[level.stop])
        arc_ids = np.column_stack([history_ids(sources[arcs], depth), ids[fst.arcs.columns[arcs]]])
        finals = level.start + np.flatnonzero(fst.final_costs[level] != np.inf)
        final_ids = np.column_stack([history_ids(finals, depth), np.full(len(finals), _EOS_ID, np.int32)])
        parts = [
            Ngrams(arc_ids, _log_weights(fst.arcs.values[arcs]), arc_backoffs[arcs]),
            Ngrams(final_ids, _log_weights(fst.final_costs[finals]), np.zeros(len(finals), np.float32)),
        ]
        if depth + 1 < len(fst.levels):
            # A history that no arc spells, as <s>, has only a back-off weight.
            states = np.flatnonzero((fst.depths == depth + 1) & ~is_entered)
            unset = np.full(len(states), np.nan, np.float32)
            parts.append(Ngrams(history_ids(states, depth + 1), unset, _log_weights(fst.backoff_costs[states])))
        orders.append(Ngrams.joined(parts, depth + 1))
    return NgramModel.from_ngrams(words, [_with_every_word(orders[0], len(words)), *orders[1:]])


def fst_of(model: NgramModel, labels: Mapping[str, int]) -> BackoffFst:
    """`labels` has the label of each word but the sentence marks."""
    label_of_id = np.array([BOS_LABEL if word in (BOS, EOS) else labels[word] for word in model.words], np.int32)
    nodes = np.arange(ROOT + 1, len(model.keys))
    nodes = nodes[model.last_words[nodes] != model.bos]
    has_weight = (np.abs(model.backoffs) > _ROUNDING) & (model.last_words != model.eos)
    contexts = sorted_set([model.parents[nodes], np.flatnonzero(has_weight)])
    states = np.searchsorted(contexts, model.parents[nodes])

    histories = np.full((len(contexts), max(model.order - 1, 1)), NO_LABEL, np.int32)
    prefixes = contexts.copy()
    for column in histories.T:
        rows = np.flatnonzero(prefixes != ROOT)
        column[rows] = label_of_id[model.last_words[prefixes[rows]]]
        prefixes[rows] = model.parents[prefixes[rows]]

    is_end = model.last_words[nodes] == model.eos
    final_costs = np.full(len(contexts), np.inf, np.float32)
    final_costs[states[is_end]] = -model.log_probs[nodes[is_end]]
    offsets, arcs = offsets_of(np.bincount(states[~is_end], minlength=len(contexts))), nodes[~is_end]
    rows_of_arcs = SparseRows(offsets, label_of_id[model.last_words[arcs]], -model.log_probs[arcs])
    return BackoffFst.of(histories, -model.backoffs[contexts], final_costs, rows_of_arcs)
