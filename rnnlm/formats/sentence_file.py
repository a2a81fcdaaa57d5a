"""A file that users bring as sentences: plain text or subtitles."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rnnlm.formats.files.text import Block, read_blocks, source_name
from rnnlm.formats.records import LINES_LOOKED_AT, extension_of, refuse_records
from rnnlm.formats.subtitles import SUBTITLE_EXTENSIONS, text_of_subtitles


def read_sentence_blocks(path: Path, encoding: str, has_ids: bool, as_lines_arrive: bool = False) -> Iterator[Block]:
    blocks, extension = read_blocks(path, encoding, as_lines_arrive=as_lines_arrive), extension_of(path)
    if extension in SUBTITLE_EXTENSIONS:
        source = source_name(path)
        yield Block(source, 1, text_of_subtitles(source, "".join(block.text for block in blocks), extension))
        return
    for block in blocks:
        if block.first_line == 1:
            lines = filter(str.strip, block.text.split("\n", 10 * LINES_LOOKED_AT)[:-1])
            refuse_records(path, list(islice(lines, LINES_LOOKED_AT)), has_ids)
        yield block
