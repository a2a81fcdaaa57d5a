"""OpenFst's files, as far as they hold a grammar."""
