"""The presets: a network, features and training options that suit a text of a given size.

The figures in the comments are dev perplexities on the Penn Treebank, at width 128 and one epoch unless they say more.
"A quarter" is a quarter of that text, at width 160 and 8 epochs.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from rnnlm.options.declaration import Settings, as_settings

MAX_EPOCHS = 40
_FEWEST_SAMPLES, _WORDS_PER_SAMPLE = 256, 10  # a small vocabulary needs fewer
_FEWEST_POSITIONS_OF_A_SAMPLE_SET, _MOST_SAMPLE_SETS = 450, 16
_LARGE_VOCABULARY, _OCCURRENCES_OF_A_WORD = 30_000, 50
_LEAST_DROPOUT = 0.02  # that is worth the time of drawing its masks
_WORDS_OF_A_SMALL_TEXT = 400_000
_WORDS_OF_A_MERE_LIST = 5000  # of the sentences that the model should prefer, and so is to learn by heart
WORDS_OF_A_JOB_ON_A_GPU = 25_000_000  # so that it takes longer than starting it does
_FEWEST_ITERATIONS_ON_A_GPU = 4


def _clipped(value: float, low: float, high: float) -> float:
    return float(f"{min(high, max(low, value)):.2g}")


def stretch_length(has_word_units: bool) -> int:
    """How many ids of running text are read from one fresh state, in training."""
    return 96 if has_word_units else 192


def _num_sample_sets(minibatch_size: int) -> int:
    """A large minibatch needs more sampled words: at 3,000 positions, four sets gain 3 points over one.

    A power of two, so that threads can take whole sets.
    """
    doublings = int(math.log2(max(1, minibatch_size / _FEWEST_POSITIONS_OF_A_SAMPLE_SET)))
    return min(_MOST_SAMPLE_SETS, 2**doublings)


def _spread(num_inputs: int) -> str:
    return f"param-stddev={(3 * num_inputs) ** -0.5:.2g} bias-stddev=0"


def _appended(*layers: str) -> str:
    return f"Append({', '.join(layers)})"


@dataclass(frozen=True)
class TextProfile:
    """By default that of prose."""

    novelty: float = 0.6  # the share of its trigrams that occur once: 0 for commands, 0.2 for ATIS, 0.7 for novels
    usual_length: int = 40  # in ids; a tenth of its sentences are longer

    @property
    def repetition(self) -> float:
        """From 0 for prose to 1."""
        return _clipped(1 - self.novelty / 0.45, 0, 1)

    def scarcity(self, num_words: int) -> float:
        """How many halvings a text that keeps saying new things is below the size that the usual rules suit."""
        if num_words < _WORDS_OF_A_MERE_LIST:
            return 0
        return _clipped((self.novelty - 0.3) / 0.25, 0, 1) * _clipped(math.log2(80_000 / num_words), 0, 3)

    def mixed_length(self, num_words: int) -> int:
        """In a text of set phrases, sentences of one length are of one kind, and minibatches of them pull the model to
        and fro: mixing them takes commands from 5.7 to 2.6. It costs padding, so other texts mix only their shortest.
        """
        if self.novelty < 0.25:
            return self.usual_length
        return 9 if num_words < _WORDS_OF_A_SMALL_TEXT or self.repetition else 0


@dataclass(frozen=True)
class Preset:
    dim: int  # of the embedding, with its bias
    cell_dim: int
    num_layers: int
    features: bool
    # For a text of a million words.
    epochs: float
    minibatch_size: int
    num_samples: int
    # How the epochs fall, and the minibatch grows, with the size of the text.
    epoch_exponent: float = -0.6
    minibatch_exponent: float = 0.5
    short_run: int = 2  # the most epochs in which the network overfits nothing
    dropout: float = 0.05  # for each doubling of the epochs beyond a short run
    vector_decay: float = 18  # the strength of the prior on each word vector
    hidden_dim: int = 0  # of a ReLU layer before the prediction: 3 points on a quarter, for a quarter more time
    pair_dim: int = 0  # of a ReLU layer on the last two words, before the LSTM: 5 points on a quarter
    # The lower layers read only so many of a word's columns, which start as the strongest principal components; 0 is
    # all. Reading half costs `quick` half a point, where a narrower network of the same speed costs more than one.
    key_dim: int = 0
    # From the options of `prepare`.
    fixed_epochs: float | None = None
    for_gpu: bool = False
    text: TextProfile = TextProfile()
    # Only a preset's own new network takes the strong decay for scarce text. It ruins one without word biases.
    is_own_network: bool = True

    def xconfig(self) -> list[str]:
        lines = [
            f"input name=input dim={self.dim}",
            f"dim-range-component name=vector dim={self.dim - 1}  # the last column is the word's bias",
            # The same vectors serve as output weights, where they must be small. Rescaling them gains 4 points.
            "renorm-component name=word",
        ]
        key = "key" if self.key_dim else "word"
        if self.key_dim:
            lines.append(f"dim-range-component name=key dim={self.key_dim}")
        # Each layer sees the last word directly, which gains 3 points.
        pair: list[str] = []
        contexts: list[str] = []
        if self.pair_dim:
            last_two, spread = f"Append({key}, IfDefined({key}@-1))", _spread(2 * (self.key_dim or self.dim))
            lines.append(f"relu-layer name=pair input={last_two} dim={self.pair_dim} {spread}")
            pair = ["pair"]
        for layer in range(1, self.num_layers + 1):
            below = contexts[-1:] or pair
            source = f" input={_appended(*below, key)}" if below else ""
            lines.append(f"plain-lstm-layer name=lstm{layer} cell-dim={self.cell_dim}{source}")
            lines.append(f"renorm-component name=context{layer}")
            contexts.append(f"context{layer}")
        seen, width = [*contexts, "word"], self.num_layers * self.cell_dim + self.dim
        if self.hidden_dim:
            spread = _spread(width + self.pair_dim)
            lines.append(f"relu-layer name=hidden input={_appended(*seen, *pair)} dim={self.hidden_dim} {spread}")
            seen, width = ["hidden", *seen], width + self.hidden_dim
        lines.append(f"affine-layer name=prediction input={_appended(*seen)} dim={self.dim - 1} {_spread(width)}")
        return [*lines, "output name=output input=Append(prediction, Const(1, 1))"]

    def with_dim(self, dim: int) -> Self:
        """The layers keep their proportions to the embedding."""
        factor = dim / self.dim
        return replace(
            self,
            dim=dim,
            cell_dim=round(self.cell_dim * factor),
            hidden_dim=round(self.hidden_dim * factor),
            pair_dim=round(self.pair_dim * factor),
            key_dim=round(self.key_dim * factor),
        )

    def num_epochs(self, num_words: int) -> float:
        """A small text is read more often, and a large one at least once."""
        epochs = self.epochs * (num_words / 1e6) ** self.epoch_exponent
        if num_words < 100_000 and 0.2 < self.text.repetition < 0.9:  # much to learn, and slow to overfit: 3% on ATIS
            epochs *= 1.7
        return self.fixed_epochs or round(min(MAX_EPOCHS, max(1, epochs)))

    def _minibatch_size(self, millions: float) -> int:
        """A GPU needs large minibatches to be busy, but only a large text can spare the steps."""
        if self.for_gpu and millions > 1:
            return int(_clipped(self.minibatch_size * millions**0.5, 200, 16 * self.minibatch_size))
        return int(_clipped(self.minibatch_size * millions**self.minibatch_exponent, 200, 3 * self.minibatch_size))

    def _num_samples(self, num_words: int, vocab_size: int) -> int:
        """A large vocabulary needs more. With the 59,000 words of a dictionary, three times as many gain 11%."""
        words_in_use = min(vocab_size, num_words // _OCCURRENCES_OF_A_WORD)  # a decoder's list may have far more
        most = round(self.num_samples * _clipped(words_in_use / _LARGE_VOCABULARY, 1, 3))
        return min(most, max(_FEWEST_SAMPLES, vocab_size // _WORDS_PER_SAMPLE))

    def _max_iterations(self, num_words: int) -> int:
        """Each writes and evaluates a model, which should take less time than its steps. 0 is no limit."""
        if self.for_gpu:
            iterations = math.ceil(num_words * self.num_epochs(num_words) / WORDS_OF_A_JOB_ON_A_GPU)
            return max(_FEWEST_ITERATIONS_ON_A_GPU, iterations)
        return 16 if num_words < _WORDS_OF_A_SMALL_TEXT else 0

    def settings(self, num_words: int, vocab_size: int) -> Settings:
        millions, epochs = num_words / 1e6, self.num_epochs(num_words)
        is_short_run = epochs <= self.short_run
        # In a short run, dropout of 0.1 costs 4 points. It acts on the inputs of every matrix, so in a long one little
        # is enough: on a quarter, 0.1 is 14 points better than 0.3.
        dropout = max(0, self.dropout * math.log2(epochs / self.short_run))
        # On 11,000 words of prose, this and the decay below gain 12%.
        repetition, scarcity = self.text.repetition, self.text.scarcity(num_words) * self.is_own_network
        dropout = _clipped(dropout + 0.005 * scarcity**3, 0, 0.35)
        if dropout < _LEAST_DROPOUT:
            dropout = 0
        minibatch_size = self._minibatch_size(millions)
        # It steadies ln Z. On a quarter, twice as much costs 6 points, and a third as much 2.
        weight_decay = 0.075 * millions**-0.25 if is_short_run else 0.07 * millions**-0.45
        embedding_decay = _clipped(self.vector_decay * minibatch_size**0.5 / num_words, 0, 0.004)
        if scarcity:
            embedding_decay = _clipped(embedding_decay * 3.7**scarcity, 0, 0.2)
        # Where the next word is nearly certain, noise from a high rate, and from the pull on ln Z, is most of the loss.
        # Lowering both takes commands from 2.6 to 2.0, and ATIS from 9.3 to 7.7.
        calm = min(1, 1.7 * repetition)
        final_rate = (0.005 if is_short_run else 0.01) * 0.1**calm
        normalizer_penalty = _clipped(0.6 * millions**-0.3, 0.6, 1) * (1 - 0.7 * repetition)
        return as_settings(
            {
                "optimizer": "muon",
                "num_epochs": epochs,
                "max_iterations": self._max_iterations(num_words),
                "average": "momentum",
                "initial_effective_lrate": 0.026 if is_short_run else 0.02,
                "hold_fraction": 0.4,
                # Over many epochs, a rate that stays high under a mean of the weights beats one that falls further:
                # by 4 points on a quarter. Over one, the two are level.
                "final_effective_lrate": _clipped(final_rate, 0, 1),
                "average_fraction": _clipped(0.2 * epochs ** (0.4 * (1 - calm)), 0.2, 0.6),
                # Word vectors are what overfits first.
                "embedding_lrate_factor": _clipped(0.4 * epochs**-0.35, 0.1, 0.4),
                # A fixed prior on each vector, spread over an epoch's steps: 24 points on a quarter, and 2.5 for
                # `quick`. Without the floor it would wipe out the vector of a word that has been absent for a while.
                "embedding_decay": embedding_decay if epochs > 1 else 0,
                "embedding_floor": _clipped(4 / num_words, 0, 0.001) if epochs > 1 else 0,
                "minibatch_size": minibatch_size,
                "num_samples": self._num_samples(num_words, vocab_size),
                "num_sample_sets": _num_sample_sets(minibatch_size),
                "chunk_length": 64,
                "mixed_length": self.text.mixed_length(num_words),
                "adam_beta1": 0.85,
                "weight_decay": _clipped(weight_decay, 0.01, 0.3),
                "dropout": dropout,
                "recurrent_dropout": _clipped(1.7 * dropout, 0, 0.5),
                "word_dropout": _clipped(0.3 * dropout, 0, 1),
                "normalizer_penalty": _clipped(normalizer_penalty, 0, 1),
                # A few hundredths of an iteration's work. Scoring a word costs in proportion to the vocabulary.
                "max_dev_words": int(_clipped(min(num_words * epochs / 400, 4e9 / vocab_size), 5000, 100_000)),
            }
        )


# These two are for speed, so a small text takes them less time. On 400 lines, that costs 3% for a quarter of the time.
_QUICK = Preset(
    dim=160,
    cell_dim=144,
    num_layers=1,
    features=True,
    epochs=2,
    minibatch_size=2800,
    num_samples=192,
    epoch_exponent=-0.4,
    minibatch_exponent=0.4,
    short_run=5,
    key_dim=80,
)
_TINY = replace(_QUICK.with_dim(80), cell_dim=48, features=False, epochs=1, num_samples=96)
# Two narrow LSTMs do better than a wide one in the same time. A wider network beats one that learns from a teacher.
_BASE = Preset(
    dim=256,
    cell_dim=192,
    num_layers=2,
    features=True,
    epochs=8,
    minibatch_size=2400,
    num_samples=384,
    dropout=0.03,
    vector_decay=30,
    hidden_dim=384,
    pair_dim=208,
    key_dim=128,
)
PRESETS = {
    "tiny": _TINY,
    "quick": _QUICK,
    "base": _BASE,
    # 2 points better than `base`, in three times its time.
    "large": replace(_BASE.with_dim(320), epochs=15.5),
}


# An old model has more to unlearn, so a small text is read as often as the larger presets would read it.
FINE_TUNING = replace(
    _QUICK, minibatch_size=1800, num_samples=256, epoch_exponent=-0.6, minibatch_exponent=0.5, short_run=2
)
# The network that is put beside one of Kaldi's.
BRANCH = replace(_QUICK, cell_dim=160, key_dim=0, num_samples=256)


def fine_tuning_settings(num_words: int, vocab_size: int, text: TextProfile, vector_spread: float) -> Settings:
    """`vector_spread` is the typical size of an element of the old word vectors."""
    own = {
        "initial_effective_lrate": 0.015,
        "final_effective_lrate": 0.005,
        "embedding_lrate_factor": _clipped(1.8 * vector_spread, 0.005, 0.5),
        "weight_decay": 0.05,
        # Decay would wear away the words that the new text lacks.
        "embedding_decay": 0,
        "embedding_floor": _clipped(8 / num_words, 0, 0.001),
        "patience": 6,
    }
    return replace(FINE_TUNING, text=text, is_own_network=False).settings(num_words, vocab_size) | as_settings(own)


def branch_settings(num_words: int, vocab_size: int, text: TextProfile, old_dim: int) -> Settings:
    """The branch's vectors need their decay, which would wear away the old network's."""
    return replace(BRANCH, text=text, is_own_network=False).settings(num_words, vocab_size) | as_settings(
        {"undecayed_columns": old_dim}
    )
