"""How a model's words and a Vosk model's fit together."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import is_ordinary
from rnnlm.model.final_model import model_folder
from rnnlm.text.counts import read_counts
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import counts_file

_log = logging.getLogger(__name__)
_SUSPICIOUS_SHARE = 0.2  # of a text's words; a general lexicon lacks a few in a hundred
_REMEDY = "check that it is of the Vosk model's language, and prepare prose with --clean-text true --lowercase true"


@dataclass(frozen=True)
class MissingWords:
    """Words of the text that the graph lacks."""

    counts: dict[str, int]  # the most frequent first; 0 where the model's folder has no counts
    share_of_text: float | None

    def for_the_vosk_model(self, tokenizer: Tokenizer) -> list[str]:
        """It may be passed on, and a word outside the vocabulary may be a name that the text has once."""
        return list(filter(tokenizer.knows, self.counts))


def graph_spellings(graph_words: Collection[str], tokenizer: Tokenizer) -> dict[str, str]:
    """From the model's spelling of each of the graph's words to the graph's, which may differ in letter case."""
    spellings = {tokenizer.word(word): word for word in graph_words}
    return spellings | {word: word for word in graph_words}


def check_some_word_is_shared(source: Path, tokenizer: Tokenizer, spellings: Collection[str]) -> None:
    if not any(word in spellings for word in tokenizer.known_words):
        raise RnnlmError(f"{source}: Vosk has none of its words; {_REMEDY}.")


def find_missing_words(source: Path, tokenizer: Tokenizer, spellings: Collection[str]) -> MissingWords:
    """`spellings` are the words that the graph has."""
    pattern = counts_file(model_folder(source).counts, "*")
    counts = read_counts(*sorted(pattern.parent.glob(pattern.name)))
    candidates = [*tokenizer.known_words, *counts]
    words = {word: counts[word] for word in candidates if is_ordinary(word) and word != tokenizer.unknown}
    missing = sorted((word for word in words if word not in spellings), key=lambda word: -words[word])
    total = sum(words.values())
    share = sum(words[word] for word in missing) / total if total else None
    if share is not None and share > _SUSPICIOUS_SHARE:
        _log.warning("%s: Vosk lacks %.0f%% of the words of its text; %s.", source, 100 * share, _REMEDY)
    return MissingWords({word: words[word] for word in missing}, share)
