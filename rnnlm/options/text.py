"""The options of reading a user's sentences, which every command that reads some shares."""

import codecs
import re
from dataclasses import dataclass

from rnnlm.errors import RnnlmError, quoted
from rnnlm.options.declaration import option

_READING = "Reading the text"
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([_-][A-Z]{2})?")
NEWEST_CLEANING = 3


@dataclass(frozen=True)
class TextOptions:
    encoding: str = option("utf-8", "Of text that has no byte-order mark, such as latin-1 or gbk.", _READING)
    utt_ids: bool = option(False, "Each line starts with an utterance id.", _READING)
    lowercase: bool | None = option(
        None, "Put the text into lower case. By default as the model does; prepare does it to prose.", _READING
    )
    uppercase: bool | None = option(None, "Put the text into upper case. By default as the model does.", _READING)
    clean_text: bool | None = option(
        None,
        "Split prose into sentences, strip its punctuation, and write numbers as they are spoken. "
        "By default as the model does; prepare does it to text that looks like prose.",
        _READING,
    )
    language: str | None = option(
        None,
        "A code such as de or pt_BR, for numbers, abbreviations and letter case. By default the model's, or en.",
        _READING,
    )
    cleaning_version: int | None = option(
        None,
        f"The rules of --clean-text. Those of version 1 keep digits. By default the model's, or {NEWEST_CLEANING}.",
        _READING,
        at_least=1,
        at_most=NEWEST_CLEANING,
    )

    def __post_init__(self) -> None:
        try:
            codecs.getincrementaldecoder(self.encoding)
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise RnnlmError(
                f"--encoding cannot be {quoted(self.encoding)}; give a name such as latin-1, cp1251 or gbk."
            ) from None
        if self.lowercase and self.uppercase:
            raise RnnlmError("text cannot be in both lower and upper case; set --lowercase or --uppercase to false.")
        if self.language is not None and not _LANGUAGE_CODE.fullmatch(self.language):
            raise RnnlmError(f"--language cannot be {quoted(self.language)}; give a code such as en, de or pt_BR.")


PLAIN_TEXT = TextOptions()
