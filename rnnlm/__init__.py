"""Word-level neural language models for Kaldi and Vosk. Every subpackage is internal."""
