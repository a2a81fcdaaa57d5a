"""What a run achieved, for people and for Kaldi's scripts."""
