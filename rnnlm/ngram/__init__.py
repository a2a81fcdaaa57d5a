"""Back-off n-gram models in arrays: look-up, smoothing, mixing and pruning."""
