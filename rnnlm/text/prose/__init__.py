"""From prose to sentences of words as they are spoken, for `--clean-text` and for written hypotheses."""
