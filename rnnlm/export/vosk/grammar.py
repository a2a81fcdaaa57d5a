"""The n-gram files of a small Vosk model: its grammar with ours mixed in, and the two that rescoring needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.errors import located
from rnnlm.formats.fst.grammar_file import GrammarFile, read_grammar, write_grammar
from rnnlm.formats.kaldi.carpa_writer import NgramTree, write_carpa
from rnnlm.formats.kaldi.const_arpa import ConstArpa
from rnnlm.formats.symbols import BOS, EOS
from rnnlm.formats.vosk import spellings_by_id, vocabulary_for_rnnlm
from rnnlm.ngram.best_path import raise_to_backoff
from rnnlm.ngram.fst import fst_of, model_of
from rnnlm.ngram.mixing import mix
from rnnlm.ngram.model import ROOT, NgramModel
from rnnlm.ngram.pruning import prune
from rnnlm.ngram.vocabulary import restrict

_PROBES_OF_EACH_ORDER = 200


@dataclass(frozen=True)
class VoskGrammar:
    """A grammar both as a file and as the n-gram model that the file stands for."""

    file: GrammarFile
    model: NgramModel
    ids: dict[str, int]  # the Vosk model's symbol table

    @classmethod
    def read(cls, path: Path, ids: dict[str, int]) -> "VoskGrammar":
        file = read_grammar(path)
        with located(path):
            return cls(file, model_of(file.fst, spellings_by_id(ids)), ids)

    @cached_property
    def usable_words(self) -> list[str]:
        return [word for label, word in spellings_by_id(self.ids).items() if self.file.can_have(label)]

    def perplexity(self, sentences: Sequence[Sequence[str]]) -> float | None:
        return float(np.exp(-self.model.score_sentences(sentences).mean())) if sentences else None

    def with_model(self, model: NgramModel) -> "VoskGrammar":
        return VoskGrammar(replace(self.file, fst=fst_of(model, self.ids)), model, self.ids)

    def write(self, path: Path) -> None:
        write_grammar(path, self.file)

    def write_subtracted_lm(self, path: Path) -> None:
        """The same arcs, over the labels of Vosk's lattices."""
        write_grammar(path, GrammarFile(self.file.fst, "vector"))

    @cached_property
    def _labels(self) -> np.ndarray:
        """By the model's word id. The sentence marks have those that an RNNLM gives them."""
        special = vocabulary_for_rnnlm(self.ids).special
        labels = self.ids | {BOS: special.bos, EOS: special.eos}
        return np.array([labels[word] for word in self.model.words])

    def write_added_lm(self, path: Path) -> None:
        model, nodes = self.model, slice(ROOT + 1, None)
        labels = self._labels[model.last_words[nodes]]
        tree = NgramTree(model.parents[nodes] - 1, labels, model.log_probs[nodes], model.backoffs[nodes])
        write_carpa(path, tree, model.order, bos=int(self._labels[model.bos]), eos=int(self._labels[model.eos]))

    def _probes(self) -> list[tuple[list[int], float]]:
        """Some n-grams of each order, with their log-probabilities."""
        rng = np.random.default_rng(0)
        probes: list[tuple[list[int], float]] = []
        for order in range(1, self.model.order + 1):
            nodes = self.model.nodes_of_order(order)
            if nodes.start < nodes.stop:
                ngrams = self.model.ngrams(order, rng.integers(nodes.start, nodes.stop, _PROBES_OF_EACH_ORDER))
                probes += zip(ngrams.ids.tolist(), ngrams.log_probs.tolist())
        return probes

    def difference_from_fst(self, path: Path) -> float:
        model, written = self.model, VoskGrammar.read(path, self.ids).model
        marks = (model.bos, model.eos)
        # Where two n-grams meet, the model has to back off.
        words = [[model.words[index] for index in ids if index not in marks] for ids, _ in self._probes()]
        sentences = [first + second for first, second in zip(words, reversed(words))]
        return float(np.abs(written.score_sentences(sentences) - model.score_sentences(sentences)).max())

    def difference_from_added_lm(self, path: Path) -> float:
        written, differences = ConstArpa(path), []
        for ids, log_prob in self._probes():
            entry = written.find(tuple(self._labels[ids].tolist()))
            differences.append(np.inf if entry is None else abs(entry.log_prob - log_prob))
        return float(np.max(differences))


def in_graph_words(model: NgramModel, spellings: dict[str, str], unknown: str | None) -> NgramModel:
    """Without the words that the graph lacks, and with the others as it spells them.

    The unknown word goes too. In a text it stands for rare words, which Vosk would then hear as noise.
    """
    kept: dict[str, str] = {}  # from the graph's spelling to the model's
    for word in model.words:
        if word in spellings and word != unknown:
            kept.setdefault(spellings[word], word)
    model = restrict(model, kept.values())
    words = [word if word in (BOS, EOS) else spellings[word] for word in model.words]
    return NgramModel(words, model.order, model.keys, model.log_probs, model.backoffs)


def mixed_grammar(
    old: VoskGrammar, ours: NgramModel, old_weight: float, max_ngrams: int, progress: Callable[[str, float], None]
) -> VoskGrammar:
    progress("Mixing with the old grammar", 0)
    mixed = mix([old.model, ours], [old_weight, 1 - old_weight])
    raise_to_backoff(mixed)
    progress("Mixing with the old grammar", 1)
    pruned = prune(mixed, max_ngrams, lambda share: progress("Pruning the grammar", share))
    raise_to_backoff(pruned)  # since pruning fits the probabilities again
    return old.with_model(pruned)
