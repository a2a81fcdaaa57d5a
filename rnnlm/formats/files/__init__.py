"""Reading and writing any file: its kind, compression and encoding, and where output may go."""
