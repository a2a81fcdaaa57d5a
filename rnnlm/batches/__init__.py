"""From splits to minibatches with their word samples, which Kaldi calls egs."""
