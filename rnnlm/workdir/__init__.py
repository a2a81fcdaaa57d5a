"""A working directory: its file names, options, records and lock."""
