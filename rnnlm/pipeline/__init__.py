"""The stages of preparing and training."""
