"""From `--optimizer` to a method."""

from rnnlm.optimization.method import Method
from rnnlm.optimization.optimizers.adaptive import AdaptiveMethod
from rnnlm.optimization.optimizers.natural_gradient import KaldiMethod
from rnnlm.options.training import NATURAL_GRADIENT

METHODS: dict[str, type[Method]] = {NATURAL_GRADIENT: KaldiMethod, "muon": AdaptiveMethod, "adamw": AdaptiveMethod}
