"""Kaldi's files."""
