"""Putting a model to work on a recogniser's output."""
