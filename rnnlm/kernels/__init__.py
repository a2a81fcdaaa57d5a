"""The heavy parts of a training step on a CPU, in C. Each has a counterpart in torch, which a GPU runs."""
