"""Strings that may hold bytes which are not UTF-8, as file names and Kaldi's utterance ids can.

Python keeps each such byte as a lone surrogate, on which a plain `str.encode` fails.
"""

KEEP_BAD_BYTES = "surrogateescape"  # the `errors` argument that does so, in both directions


def to_bytes(text: str) -> bytes:
    """UTF-8, with any bad bytes as they were read."""
    return text.encode(errors=KEEP_BAD_BYTES)


def from_bytes(data: bytes) -> str:
    return data.decode(errors=KEEP_BAD_BYTES)


def readable(text: str) -> str:
    r"""Valid Unicode for a label, a message or a page: a bad byte is spelt out, as in `caf\xe9`."""
    return to_bytes(text).decode(errors="backslashreplace")
