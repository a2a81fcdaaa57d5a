"""Thin commands. They import the library late, so that --help is quick."""
