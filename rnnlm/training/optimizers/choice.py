"""From `--optimizer` to a method."""

from rnnlm.options.training import NATURAL_GRADIENT
from rnnlm.training.method import Method
from rnnlm.training.optimizers.adaptive import AdaptiveMethod
from rnnlm.training.optimizers.natural_gradient import KaldiMethod

METHODS: dict[str, type[Method]] = {NATURAL_GRADIENT: KaldiMethod, "muon": AdaptiveMethod, "adamw": AdaptiveMethod}
