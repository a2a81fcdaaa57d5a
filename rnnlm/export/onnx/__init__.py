"""`rnnlm export-onnx`."""
