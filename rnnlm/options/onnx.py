"""The options of `export-onnx`."""

from dataclasses import dataclass

from rnnlm.options.declaration import option


@dataclass(frozen=True)
class OnnxOptions:
    int8: bool = option(False, "Store the weights in 8 bits: a quarter of the size, and less exact.", "Options")
