"""Rescoring n-best lists, and tuning the weights."""
