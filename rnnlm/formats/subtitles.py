"""What is said in SRT and WebVTT subtitles, as lines of text."""

import html
import re
from collections.abc import Iterator

from rnnlm.errors import RnnlmError

SUBTITLE_EXTENSIONS = (".srt", ".vtt")
# pysubs2 takes any line with two times for the start of a cue, and all up to the next such line for its text.
_TIME_OF_A_WORD = re.compile(r"<[0-9:.]{5,20}>")
_WEBVTT_NOTE = re.compile(r"^(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*", re.MULTILINE)
_CUE_ID = re.compile(r"(?<=\n\n)(?!.*-->).+\n(?=.*-->)")
_RUBY = re.compile(r"<rt>[^<]*</rt>")
_SOUND = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|[♪♫]")
_NEW_SPEAKER = re.compile(r"(?:[-–—]\s*(?!\d)|>>+\s*)?(?:[A-Z][A-Z0-9 .'#]{1,30}:\s+)?")
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।]["'”’»」)]*$""")
_LONGEST_PAUSE = 2000  # in a sentence, in milliseconds
_LONGEST_GAP = 50  # between the cues of a rolling caption
_SHARE_OF_ENDS = 0.1  # of the lines, in subtitles that have punctuation


def _spoken_lines(source: str, content: str, extension: str) -> Iterator[tuple[bool, str]]:
    """Each with whether it follows a pause or a change of speaker."""
    import pysubs2

    content = _RUBY.sub("", _TIME_OF_A_WORD.sub("", content))
    if extension == ".vtt":
        content = _CUE_ID.sub("", _WEBVTT_NOTE.sub("", content))
    cues = pysubs2.SSAFile.from_string(content, extension[1:])
    if not cues:
        raise RnnlmError(f"{source}: there are no timed cues in it; if it is plain text, end its name in .txt.")
    shown: list[str] = []
    shown_until = 0
    for cue in cues:
        lines = [" ".join(line.split()) for line in _SOUND.sub(" ", html.unescape(cue.plaintext)).split("\n")]
        lines, pause = list(filter(None, lines)), cue.start - shown_until
        # A rolling caption starts with the lines that the last one ended with.
        overlaps = (count for count in range(len(lines), 0, -1) if lines[:count] == shown[-count:])
        num_old = next(overlaps, 0) if pause <= _LONGEST_GAP else 0
        for line in lines[num_old:]:
            mark = _NEW_SPEAKER.match(line)
            assert mark
            yield pause > _LONGEST_PAUSE or mark.end() > 0, line[mark.end() :]
            pause = 0
        shown, shown_until = lines, cue.end


def text_of_subtitles(source: str, content: str, extension: str) -> str:
    """Where they have punctuation, a sentence that runs over several cues is one line."""
    spoken = [(is_new, line) for is_new, line in _spoken_lines(source, content, extension) if line]
    ends = [_SENTENCE_END.search(line) is not None for _, line in spoken]
    has_punctuation = sum(ends) > _SHARE_OF_ENDS * len(ends)
    parts = []
    for (is_new, line), follows_an_end in zip(spoken, [True, *ends]):
        parts += ["\n" if is_new or follows_an_end or not has_punctuation else " ", line]
    return "".join([*parts[1:], "\n"])
