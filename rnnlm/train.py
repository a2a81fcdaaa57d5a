"""`python -m rnnlm.train`, the same as `rnnlm train`."""

from rnnlm.cli import training

if __name__ == "__main__":
    training.train(prog_name="rnnlm train")
