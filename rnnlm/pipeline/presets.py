"""The presets: a network, features and training options that suit a text of a given size."""

from dataclasses import dataclass, replace

from rnnlm.text.feature_choice import FeatureChoice
from rnnlm.workdir.declaration import Settings


def feature_choice(is_for_preset: bool, special_words: list[str]) -> FeatureChoice:
    choice = FeatureChoice(use_constant_feature=True, special_words=tuple(special_words))
    if not is_for_preset:
        return choice
    return replace(
        choice,
        min_ngram_order=3,
        max_ngram_order=4,
        min_frequency=1e-4,
        include_length_feature=False,
        top_word_features=100_000,
        max_feature_rms=1.0,
    )


@dataclass(frozen=True)
class Preset:
    dim: int  # of the embedding, with its bias
    cell_dims: tuple[int, ...]
    features: bool

    def xconfig(self) -> list[str]:
        lines = [
            f"input name=input dim={self.dim}",
            f"dim-range-component name=vector dim={self.dim - 1}  # the last column is the word's bias",
            "renorm-component name=word",
            f"plain-lstm-layer name=lstm cell-dim={self.cell_dims[0]}",
            "renorm-component name=context",
            f"affine-layer name=prediction input=Append(context, word) dim={self.dim - 1} param-stddev=0.03 bias-stddev=0",
            "output name=output input=Append(prediction, Const(1, 1))",
        ]
        return lines

    def settings(self, num_words: int) -> Settings:
        return {
            "optimizer": "muon",
            "num_epochs": "1",
            "hold_fraction": "0.4",
            "chunk_length": "64",
            "max_dev_words": "10000",
            "final_effective_lrate": "0.002",
            "minibatch_size": "1500",
            "adam_beta1": "0.85",
        }


PRESETS = {
    "base": Preset(128, (128,), True),
    "large": Preset(128, (128,), True),
    "quick": Preset(128, (128,), True),
    "tiny": Preset(64, (64,), False),
}
