"""Lines of the form `TYPE key=value key=value`, as in an xconfig and in the node list of a network."""

import re

from rnnlm.errors import RnnlmError, quoted

# A value runs up to the next key, so it may hold blanks; one that holds `=` is in double quotes.
_PAIR = re.compile(r'(?P<key>[\w.-]+)=(?:"(?P<quoted>[^"]*)"|(?P<bare>[^="]*))(?:\s|\Z)\s*(?=[\w.-]+=|\Z)')


def parse_pairs(text: str) -> dict[str, str]:
    text, position = text.strip(), 0
    pairs: dict[str, str] = {}
    while position < len(text):
        match = _PAIR.match(text, position)
        if not match:
            raise RnnlmError(f"cannot read {quoted(text[position:])}; write each setting as key=value.")
        key = match["key"]
        if key in pairs:
            raise RnnlmError(f"{quoted(key)} is given twice; remove one.")
        pairs[key] = (match["quoted"] or match["bare"] or "").strip()
        position = match.end()
    return pairs


def parse_typed_line(line: str) -> tuple[str, dict[str, str]]:
    kind, *rest = line.split(maxsplit=1)
    return kind, parse_pairs("".join(rest))
