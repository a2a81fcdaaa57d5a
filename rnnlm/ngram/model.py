"""A back-off n-gram model as one tree in flat arrays. Values are natural logarithms.

Each n-gram is a node, whose parent is its context: the n-gram without its last word. Nodes are numbered by order, then
by parent, then by word. So one sorted array of (parent, word) keys finds any of them, at 20 bytes an n-gram in all.
"""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from rnnlm.arrays import KEY_STEP, Floats, Ints, keys_of, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.arpa import LOG_ZERO, Ngrams
from rnnlm.formats.symbols import BOS, EOS, USUAL_UNKNOWN_WORDS

ROOT = 0  # the node of the empty history; the 1-gram of word w is node w + 1
ABSENT = -1  # in place of a word's id, or of a node
_NODES_AT_ONCE = 1 << 18


def sorted_set(parts: Sequence[Ints]) -> Ints:
    """The distinct values of all the parts. Many times quicker than `np.unique`, which hashes."""
    keys = np.sort(np.concatenate(parts))
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


def distinct_rows(rows: Ints) -> Ints:
    rows = rows[np.lexsort(rows.T)]
    return rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))]


def positions_in(sorted_keys: Ints, keys: Ints) -> Ints:
    """Where each key is, or ABSENT."""
    if not len(sorted_keys):
        return np.full(len(keys), ABSENT)
    positions = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    positions[sorted_keys[positions] != keys] = ABSENT
    return positions


class NgramModel:
    """The state of a sentence is a node: the longest end of its history that can still be a context."""

    def __init__(self, words: list[str], order: int, keys: Ints, log_probs: Floats, backoffs: Floats) -> None:
        """By node, the root first. An n-gram whose log-probability is NaN gets the one that backing off would give."""
        self.words, self.order = words, order
        self.ids = {word: index for index, word in enumerate(words)}
        self.bos, self.eos = self.ids[BOS], self.ids[EOS]
        self.keys = np.ascontiguousarray(keys, "<i8")
        # The low and the high half of each key, as views that take no memory of their own.
        self.last_words, self.parents = self.keys.view("<i4").reshape(-1, 2).T
        self.log_probs, self.backoffs = log_probs.astype(np.float32), backoffs.astype(np.float32)
        # The root has the key of ABSENT after ROOT, so a word that the model lacks leads there, with probability 0.
        self.log_probs[ROOT], self.backoffs[ROOT] = -np.inf, 0
        self.log_probs[self.last_words == self.bos] = LOG_ZERO  # it is never predicted, whatever a file says
        self._first_nodes = [ROOT, ROOT + 1]  # of each order, and then the number of nodes
        for _ in range(order):
            self._first_nodes.append(int(np.searchsorted(self.keys, self._first_nodes[-1] * KEY_STEP)))
        self.backoffs[self.nodes_of_order(self.order)] = 0
        self.suffixes = np.zeros(len(keys), np.int32)  # the longest proper suffix that is listed: where it backs off to
        for length in range(2, order + 1):
            for nodes in self.batches_of_order(length):
                self._link_suffixes(nodes)
        _, self.start = self.step_one(ROOT, self.bos)

    def _link_suffixes(self, nodes: slice) -> None:
        """Also fills in their unset probabilities, which takes the same look-up."""
        parents = self.parents[nodes]
        scores, self.suffixes[nodes] = self.look_up(self.suffixes[parents], self.last_words[nodes])
        is_unset = np.isnan(self.log_probs[nodes])
        self.log_probs[nodes][is_unset] = (self.backoffs[parents] + scores)[is_unset]

    @classmethod
    def from_ngrams(cls, words: list[str], orders: Sequence[Ngrams]) -> "NgramModel":
        """Every word has a 1-gram. Contexts that pruning left out are added, which changes no probability."""
        keys: list[Ints] = [np.array([ABSENT])]
        log_probs: list[Floats] = [np.zeros(1, np.float32)]
        backoffs: list[Floats] = [np.zeros(1, np.float32)]
        # For the n-grams of each order, the node of as many of their first words as the tree has so far.
        prefixes = [np.full(len(ngrams), ROOT, np.int32) for ngrams in orders]
        for column in range(len(orders)):
            first_node = sum(map(len, keys))
            level = _next_level(words, orders[column:], prefixes[column:], first_node)
            keys.append(level.keys)
            log_probs.append(level.log_probs)
            backoffs.append(level.backoffs)
        return cls(words, len(orders), np.concatenate(keys), np.concatenate(log_probs), np.concatenate(backoffs))

    def __len__(self) -> int:
        return len(self.keys) - 1

    @property
    def counts(self) -> list[int]:
        """How many n-grams each order has."""
        return np.diff(self._first_nodes[1:]).tolist()

    def nodes_of_order(self, order: int) -> slice:
        return slice(self._first_nodes[order], self._first_nodes[order + 1])

    def batches_of_order(self, order: int) -> Iterator[slice]:
        """Its nodes, few enough at a time that work on them takes little memory."""
        nodes = self.nodes_of_order(order)
        for first in range(nodes.start, nodes.stop, _NODES_AT_ONCE):
            yield slice(first, min(first + _NODES_AT_ONCE, nodes.stop))

    def ngrams(self, order: int, nodes: slice | Ints | None = None) -> Ngrams:
        """Those of one order, or only some nodes of it."""
        nodes = self.nodes_of_order(order) if nodes is None else nodes
        columns, prefixes = [self.last_words[nodes]], self.parents[nodes]
        while len(columns) < order:
            columns.insert(0, self.last_words[prefixes])
            prefixes = self.parents[prefixes]
        return Ngrams(np.column_stack(columns), self.log_probs[nodes], self.backoffs[nodes])

    def all_ngrams(self) -> list[Ngrams]:
        return [self.ngrams(order) for order in range(1, self.order + 1)]

    def with_suffixes(self) -> "NgramModel":
        """The same probabilities, with every n-gram listed without its first word too, as KenLM expects."""
        model = self
        for order in range(self.order, 2, -1):
            nodes = model.nodes_of_order(order)
            lacking = nodes.start + np.flatnonzero(model.suffixes[nodes] < model.nodes_of_order(order - 1).start)
            if len(lacking):
                ids = distinct_rows(model.ngrams(order, lacking).ids[:, 1:])
                added = Ngrams(ids, np.full(len(ids), np.nan, np.float32), np.zeros(len(ids), np.float32))
                orders = model.all_ngrams()
                orders[order - 2] = Ngrams.joined([orders[order - 2], added], order - 1)
                model = NgramModel.from_ngrams(self.words, orders)
        return model

    def nodes_of(self, ids: Ints) -> Ints:
        """[N, K] words -> the [N] nodes of their longest ends that are listed. K is at most the order."""
        nodes = np.full(len(ids), ROOT)
        for column in ids.T:
            nodes = self.look_up(nodes, column)[1]
        return nodes

    def unknown_id(self, spelling: str | None = None) -> int:
        """ABSENT if there is none. A file may list several spellings and use one, so the caller's comes first."""
        for word in (spelling, *USUAL_UNKNOWN_WORDS):
            if word in self.ids:
                return self.ids[word]
        return ABSENT

    def ids_of(self, words: Iterable[str], unknown: str | None = None) -> Ints:
        """Words that the model lacks get the id of its unknown word."""
        return np.fromiter(map(self.ids.get, words, repeat(self.unknown_id(unknown))), np.int64)

    def look_up(self, contexts: Ints, ids: Ints) -> tuple[Floats, Ints]:
        """The score of each of N words after its context's node, and the node of the longest n-gram that matched."""
        scores, nodes = np.zeros(len(ids)), ids + np.int64(1)
        rows = np.flatnonzero(contexts != ROOT)
        contexts = contexts[rows]
        while len(rows):
            found = positions_in(self.keys, keys_of(contexts, ids[rows]))
            is_listed = found != ABSENT
            nodes[rows[is_listed]] = found[is_listed]
            rows, contexts = rows[~is_listed], contexts[~is_listed]
            scores[rows] += self.backoffs[contexts]
            contexts = self.suffixes[contexts]
            rows, contexts = rows[contexts != ROOT], contexts[contexts != ROOT]
        return scores + self.log_probs[nodes], nodes

    def distributions(self, states: Ints, num_words: int | None = None) -> Floats:
        """[N] states -> the [N, V] probabilities, not their logarithms, of every word or of the first `num_words`."""
        of_unigrams = np.exp(self.log_probs[self.nodes_of_order(1)][:num_words])
        probs = np.tile(of_unigrams, (len(states), 1))
        chain = [states]  # the contexts that they back off through, the shortest first
        while (chain[0] != ROOT).any():
            chain.insert(0, self.suffixes[chain[0]])
        for contexts in chain[1:]:
            probs *= np.exp(self.backoffs[contexts])[:, None]
            rows = np.flatnonzero(contexts != ROOT)
            firsts = np.searchsorted(self.keys, keys_of(contexts[rows], 0))
            ends = np.searchsorted(self.keys, keys_of(contexts[rows], len(of_unigrams)))
            for row, first, end in zip(rows.tolist(), firsts.tolist(), ends.tolist()):
                probs[row, self.last_words[first:end]] = np.exp(self.log_probs[first:end])
        return probs

    def step(self, states: Ints, ids: Ints) -> tuple[Floats, Ints]:
        """The score of each of N words after its state, and the state that follows."""
        scores, nodes = self.look_up(states, ids)
        return scores, np.where(nodes < self._first_nodes[self.order], nodes, self.suffixes[nodes])

    def step_one(self, state: int, word: int) -> tuple[float, int]:
        """`step` for one word, without the cost of NumPy's calls, for decoders that ask word by word."""
        keys, score, node = self.keys.data, 0.0, word + 1
        while state != ROOT:
            key = state * KEY_STEP + word
            position = bisect.bisect_left(keys, key, hi=len(keys) - 1)
            if keys[position] == key:
                node = position
                break
            score += self.backoffs.item(state)
            state = self.suffixes.item(state)
        score += self.log_probs.item(node)
        if node >= self._first_nodes[self.order]:  # the longest n-grams are never contexts
            node = self.suffixes.item(node)
        return score, node

    def states_in_text(self, targets: Ints, starts: Ints) -> Ints:
        """The state before each of N words, in sentences that begin at the positions `starts`."""
        states = np.full(len(targets), ROOT)
        # Each round makes every state right for one more word of history.
        for _ in range(self.order - 1):
            _, following = self.step(states, targets)
            states = np.roll(following, 1)
            states[starts] = self.start
        return states

    def score_sentences(self, sentences: Sequence[Sequence[str]], unknown: str | None = None) -> Floats:
        """The score of each word and then of `</s>`, sentence after sentence."""
        targets = self.ids_of((word for words in sentences for word in (*words, EOS)), unknown)
        starts = offsets_of([len(words) + 1 for words in sentences])[:-1].astype(np.int64)
        return self.look_up(self.states_in_text(targets, starts), targets)[0]


@dataclass(frozen=True)
class _Level:
    """The nodes of one order."""

    keys: Ints
    log_probs: Floats
    backoffs: Floats


def _next_level(words: list[str], orders: Sequence[Ngrams], prefixes: Sequence[Ints], first_node: int) -> _Level:
    """For the first of the orders that are left. The `prefixes` of the others each move on by one word, in place."""
    ngrams, *longer = orders
    column = ngrams.ids.shape[1] - 1
    own_keys = keys_of(prefixes[0], ngrams.ids[:, column])
    keys = np.sort(own_keys)
    _refuse_repeats(words, ngrams, own_keys, keys)

    context_keys = [keys_of(nodes, some.ids[:, column]) for nodes, some in zip(prefixes[1:], longer)]
    unlisted = [some[positions_in(keys, some) == ABSENT] for some in context_keys]
    if any(len(some) for some in unlisted):
        keys = sorted_set([keys, *unlisted])
    for nodes, some in zip(prefixes[1:], context_keys):
        nodes[:] = first_node + np.searchsorted(keys, some)

    level = _Level(keys, np.full(len(keys), np.nan, np.float32), np.zeros(len(keys), np.float32))
    rows = np.searchsorted(keys, own_keys)
    level.log_probs[rows] = ngrams.log_probs
    level.backoffs[rows] = ngrams.backoffs
    return level


def _refuse_repeats(words: list[str], ngrams: Ngrams, keys: Ints, sorted_keys: Ints) -> None:
    repeated = sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]
    if len(repeated):
        text = " ".join(words[index] for index in ngrams.ids[np.argmax(keys == repeated[0])])
        raise RnnlmError(f"the n-gram {quoted(text)} is listed twice; remove one of the two.")
