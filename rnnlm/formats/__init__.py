"""Readers and writers of file formats. Nothing here knows what a working directory is."""
