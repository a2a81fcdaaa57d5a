"""From corpora to counts, a vocabulary, letter features and splits."""
