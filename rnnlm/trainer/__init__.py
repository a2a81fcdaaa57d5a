"""The stages that train a working directory's model. `run.py` takes them in order."""
