"""The plug-in for faster-whisper."""
