"""Standing in for the scripts of a Kaldi recipe."""
