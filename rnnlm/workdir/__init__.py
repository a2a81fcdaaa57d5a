"""A working directory: its file names, records and lock."""
