"""`rnnlm export-vosk` and `restore-vosk`."""
