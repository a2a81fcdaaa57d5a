"""The stages that train a working directory's model."""
