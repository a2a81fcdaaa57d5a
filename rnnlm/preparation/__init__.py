"""The stages that turn text into a working directory. `run.py` runs them, and each has a file, in order."""
