"""The options of reading a user's sentences, which every command that reads some shares."""

import codecs
from dataclasses import dataclass

from rnnlm.errors import RnnlmError, quoted
from rnnlm.options.declaration import option

_READING = "Reading the text"


@dataclass(frozen=True)
class TextOptions:
    encoding: str = option("utf-8", "Of text that has no byte-order mark, such as latin-1 or gbk.", _READING)
    utt_ids: bool = option(False, "Each line starts with an utterance id.", _READING)
    lowercase: bool | None = option(
        None, "Put the text into lower case. A model keeps to what it was prepared with.", _READING
    )
    clean_text: bool | None = option(
        None, "Split prose into sentences and strip its punctuation. A model keeps to this too.", _READING
    )

    def __post_init__(self) -> None:
        try:
            codecs.getincrementaldecoder(self.encoding)
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise RnnlmError(
                f"--encoding cannot be {quoted(self.encoding)}; give a name such as latin-1, cp1251 or gbk."
            ) from None


PLAIN_TEXT = TextOptions()
