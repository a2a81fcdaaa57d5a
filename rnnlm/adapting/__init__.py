"""Fitting a trained model to new words and new text."""
