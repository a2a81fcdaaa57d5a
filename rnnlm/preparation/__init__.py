"""The stages that turn text into a working directory."""
