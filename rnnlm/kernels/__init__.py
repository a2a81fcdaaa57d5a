"""The heavy parts of a training step on a CPU, in C. Each has a counterpart for where it cannot run."""
