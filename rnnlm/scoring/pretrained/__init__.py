"""A causal language model from Hugging Face, as a word model."""
