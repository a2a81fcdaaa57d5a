"""`rnnlm export-arpa`."""
