"""Kaldi's nnet3 networks: building them from an xconfig, checking their graphs, and evaluating them."""
