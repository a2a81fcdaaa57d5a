"""The network as a word model: its arithmetic, its states, and the text that it samples."""
