"""The presets: a network, features and training options that suit a text of a given size.

The figures in the comments are dev perplexities on the Penn Treebank, at width 128 and one epoch unless they say more.
"""

import math
from dataclasses import dataclass, replace

from rnnlm.text.feature_choice import FeatureChoice
from rnnlm.workdir.declaration import Settings, as_settings

_MAX_EPOCHS = 40


def feature_choice(is_for_preset: bool, special_words: list[str]) -> FeatureChoice:
    choice = FeatureChoice(use_constant_feature=True, special_words=tuple(special_words))
    if not is_for_preset:
        return choice
    # A feature of its own for nearly every word, and longer letter groups beside it: 4 points better than words alone.
    return replace(
        choice,
        min_ngram_order=3,
        max_ngram_order=4,
        min_frequency=1e-4,
        include_length_feature=False,
        top_word_features=100_000,
        max_feature_rms=1.0,
    )


def _clipped(value: float, low: float, high: float) -> float:
    return float(f"{min(high, max(low, value)):.2g}")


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
    # A wide network needs a lower rate, less decay and more dropout. With a narrow one's, `base` took 9 epochs to
    # get no further than `quick`.
    is_wide: bool = False

    def xconfig(self) -> list[str]:
        lines = [
            f"input name=input dim={self.dim}",
            f"dim-range-component name=vector dim={self.dim - 1}  # the last column is the word's bias",
            # The same vectors serve as output weights, where they must be small. Rescaling them gains 4 points.
            "renorm-component name=word",
        ]
        for layer in range(1, self.num_layers + 1):
            residual = f" input=Sum(lstm{layer}, context{layer - 1})" * (layer > 1)
            lines.append(f"plain-lstm-layer name=lstm{layer} cell-dim={self.cell_dim}")
            lines.append(f"renorm-component name=context{layer}{residual}")
        # Seeing the last word directly gains 3 points.
        spread = f"param-stddev={(3 * (self.cell_dim + self.dim)) ** -0.5:.2g} bias-stddev=0"
        lines.append(f"affine-layer name=prediction input=Append(0, word) dim={self.dim - 1} {spread}")
        return [*lines, "output name=output input=Append(prediction, Const(1, 1))"]

    def settings(self, num_words: int) -> Settings:
        millions = num_words / 1e6
        # A small text is read more often, and a large one at least once.
        epochs = round(min(_MAX_EPOCHS, max(1, self.epochs * millions**-0.6)))
        # Nothing is overfitted in two epochs, and dropout of 0.1 then costs 4 points.
        dropout = _clipped((0.2 if self.is_wide else 0.13) * math.log2(epochs / 2), 0, 0.5)
        return as_settings(
            {
                "optimizer": "muon",
                "num_epochs": epochs,
                "initial_effective_lrate": 0.015 if self.is_wide else 0.02,
                "hold_fraction": 0.4,
                # Over many epochs, a rate that stays high under a mean of the weights beats one that falls to a
                # tenth: by 19 points on a fifth of the text at 8 epochs. Over one, the two are level.
                "final_effective_lrate": 0.002 if self.is_wide else 0.005 if epochs <= 2 else 0.01,
                "average_fraction": _clipped(0.2 * epochs**0.45, 0.2, 0.6),
                # Word vectors are what overfits first.
                "embedding_lrate_factor": _clipped(0.4 * epochs**-0.3, 0.1, 0.4),
                "minibatch_size": int(_clipped(self.minibatch_size * millions**0.5, 200, 3 * self.minibatch_size)),
                "num_samples": self.num_samples,
                "chunk_length": 64,
                "adam_beta1": 0.85,
                # 10 points on that fifth, and it steadies ln Z.
                "weight_decay": _clipped((0.05 if self.is_wide else 0.15) * millions**-0.45, 0.01, 0.5),
                "dropout": dropout,
                # Together 6 points on that fifth.
                "recurrent_dropout": dropout,
                "word_dropout": _clipped(dropout / 4, 0, 1),
                "normalizer_penalty": _clipped(0.6 * millions**-0.3, 0.6, 2),
                # About a hundredth of an iteration's work.
                "max_dev_words": int(_clipped(num_words * epochs / 200, 5000, 100_000)),
            }
        )


PRESETS = {
    "tiny": Preset(80, 80, 1, features=False, epochs=1, minibatch_size=1500, num_samples=384),
    "quick": Preset(160, 160, 1, features=True, epochs=2, minibatch_size=1800, num_samples=640),
    "base": Preset(320, 320, 1, features=True, epochs=4, minibatch_size=2000, num_samples=1024, is_wide=True),
    "large": Preset(640, 1024, 2, features=True, epochs=20, minibatch_size=4000, num_samples=4096, is_wide=True),
}


def fine_tuning_settings(num_words: int, has_word_bias: bool) -> Settings:
    return PRESETS["quick"].settings(num_words) | as_settings({"patience": 4})
