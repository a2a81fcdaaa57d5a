"""Rescoring Kaldi's lattices."""
