"""Exact scores and perplexity."""
