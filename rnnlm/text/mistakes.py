"""Warnings about text that can be read, but is probably not what was meant."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from rnnlm.errors import quoted
from rnnlm.options.text import TextOptions
from rnnlm.text.letter_case import looks_turkish, lower, upper
from rnnlm.text.markup import HTML_ENTITY, TAG
from rnnlm.text.sentences import read_text
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.unspaced import UNSPACED_LETTER

_log = logging.getLogger(__name__)
_SENTENCES_LOOKED_AT = 1000
_WORDS_LOOKED_AT = 2000  # of each sentence
_CHARACTERS_LOOKED_AT = 200_000
_PUNCTUATED = re.compile(r"[^\W\d][,;:!?\"”»，。]+$")
_FULL_STOP = re.compile(r"[^\W\d]{2}\.$")
_CONTROL_CHARACTER = re.compile(r"[\x01-\x1f\x7f-\x9f]")
_ENGLISH_WORD = re.compile(r"\b(?:the|and|of|you|that|it|with)\b", re.IGNORECASE)


def _beginning(text: Iterable[list[str]]) -> list[list[str]]:
    return [words[:_WORDS_LOOKED_AT] for words in islice(filter(None, text), _SENTENCES_LOOKED_AT)]


def warn_of_form(source: object, text: Iterable[list[str]], has_word_units: bool = True) -> None:
    sentences = _beginning(text)
    if _start_with_ids(sentences):
        _log.warning("%s: the first words look like utterance ids; add --utt-ids true.", source)
        sentences = [words[1:] for words in sentences if len(words) > 1]
    words = [word for sentence in sentences for word in sentence]
    if not words:
        return
    _warn_of_look_alikes(source, set(words))
    if sum(HTML_ENTITY.search(word) is not None for word in words) > 0.002 * len(words):
        _log.warning("%s: it has HTML entities, which are taken as parts of words; add --clean-text true.", source)
    elif has_word_units and look_unsegmented(words):
        _log.warning(
            "%s: the text looks unsegmented; put blanks between its words, or prepare with --units chars.", source
        )
    elif looks_like_prose(sentences):
        _log.warning(
            "%s: this looks like prose, whose punctuation is taken as part of words; add --clean-text true.", source
        )
    elif len(words) > 500 * len(sentences):
        _log.warning("%s: the lines are very long; a model learns more from one sentence on a line.", source)


def _start_with_ids(sentences: list[list[str]]) -> bool:
    firsts = [words[0] for words in sentences[:100]]
    return len(firsts) >= 3 and len(set(firsts)) == len(firsts) and all(re.search(r"\d", word) for word in firsts)


def look_unsegmented(words: list[str]) -> bool:
    """Whether these are whole phrases, as in a language that is written without blanks."""
    if sum(map(len, words)) > 20 * len(words):
        return True
    unspaced = [word for word in words if UNSPACED_LETTER.search(word)]
    return len(unspaced) > len(words) / 2 and sum(map(len, unspaced)) > 6 * len(unspaced)


def looks_like_prose(text: Iterable[list[str]]) -> bool:
    sentences = _beginning(text)
    words = [word for sentence in sentences for word in sentence]
    punctuated = [word for word in words if _PUNCTUATED.search(word)]
    with_full_stop = [sentence for sentence in sentences if _FULL_STOP.search(sentence[-1])]
    return len(punctuated) > 0.02 * len(words) or len(with_full_stop) > len(sentences) / 2


def _warn_of_look_alikes(source: object, words: set[str]) -> None:
    glued = [word for word in words if "\N{NO-BREAK SPACE}" in word]
    if glued:
        _log.warning(
            "%s: %s is one word, since its space is a no-break one; replace those.", source, quoted(min(glued))
        )
    with_controls = [word for word in words if _CONTROL_CHARACTER.search(word)]
    if with_controls:
        _log.warning(
            "%s: %s has a control character in it, as from a terminal's colours; remove those.",
            source,
            quoted(min(with_controls)),
        )


def warn_of_language(path: Path, style: TextOptions) -> None:
    """Where the text options would treat the text as a language that it is not in."""
    changes_case = style.lowercase or style.uppercase
    speaks_numbers = style.clean_text and style.cleaning_version != 1
    if not (changes_case or speaks_numbers):
        return
    text = "".join(block.text[:_CHARACTERS_LOOKED_AT] for block in islice(read_text(path, style), 1))
    if changes_case and style.language is None and looks_turkish(text):
        _log.warning(
            "%s: this looks like Turkish or Azeri, whose I and İ change case in their own way; "
            "add --language tr, or az.",
            path,
        )
    if speaks_numbers and re.search(r"\d", text):
        _warn_of_numbers(path, text, style.language)


def looks_foreign(text: str) -> bool:
    """Whether it is not English. A few words of ASCII could be anything."""
    num_words = len(text.split())
    says_enough = num_words >= 50 or any(letter.isalpha() and not letter.isascii() for letter in text)
    return says_enough and len(_ENGLISH_WORD.findall(text)) < 0.02 * num_words


def _warn_of_numbers(path: Path, text: str, language: str | None) -> None:
    from rnnlm.text.prose.cleaner import ProseCleaner

    if language is None:
        if looks_foreign(text):
            _log.warning("%s: its numbers are written out in English; if it is not English, add --language.", path)
    elif not ProseCleaner(language).speaker.knows_language:
        _log.warning("%s: numbers cannot be written out in the language %s, so they stay digits.", path, language)


def warn_of_unknown_words(source: object, counts: Counter[str], tokenizer: Tokenizer) -> None:
    if tokenizer.has_word_units:
        problem = _many_unknown_words(counts, tokenizer)
    else:
        problem = wrong_case(counts, tokenizer) or _many_unknown_units(counts, tokenizer)
    if problem:
        _log.warning("%s: %s", source, problem)


def _many_unknown_words(counts: Counter[str], tokenizer: Tokenizer) -> str | None:
    unknown = Counter({word: count for word, count in counts.items() if not tokenizer.knows(word)})
    total, known = counts.total(), tokenizer.vocabulary.words
    if not unknown or unknown.total() < 0.002 * total:
        return None

    in_other_form = _matches(unknown, known, lambda word: unicodedata.normalize("NFKC", word))
    if sum(unknown[word] for word in in_other_form) >= 0.002 * total:
        word = max(in_other_form, key=unknown.__getitem__)
        return _differ(word, "Unicode compatibility form", ascii(in_other_form[word][:40]), "convert the text")

    in_other_case = _matches(unknown, known, str.casefold)
    # Where the vocabulary has both cases, a rare word's other case is no sign of anything.
    has_one_case = len({word.casefold() for word in known}) > 0.98 * len(known)
    if sum(unknown[word] for word in in_other_case) >= (0.02 if has_one_case else 0.1) * total:
        word = max(in_other_case, key=unknown.__getitem__)
        remedies = {word.upper(): "add --uppercase true", word.lower(): "add --lowercase true"}
        return _differ(word, "case", quoted(in_other_case[word]), remedies.get(in_other_case[word], "convert the text"))

    if unknown.total() > 0.2 * total and total >= 50:
        return (
            f"{unknown.total() / total:.0%} of the words, such as {quoted(unknown.most_common(1)[0][0])}, are outside "
            "the vocabulary; check that it is meant for this text."
        )
    return None


def _matches(unknown: Iterable[str], known: list[str], fold: Callable[[str], str]) -> dict[str, str]:
    """For each unknown word that folds as a known one does, the first such."""
    by_folded = {fold(word): word for word in reversed(known)}
    return {word: by_folded[fold(word)] for word in unknown if fold(word) in by_folded}


def _differ(word: str, difference: str, known: str, remedy: str) -> str:
    return (
        f"words such as {quoted(word)} differ in {difference} from the vocabulary's ({known}), and so are unknown; "
        f"{remedy}."
    )


def wrong_case(counts: Counter[str], tokenizer: Tokenizer) -> str | None:
    """The problem and its remedy, if many words have letters that the units have only in the other case."""
    assert tokenizer.units
    alphabet, language = tokenizer.units.alphabet, tokenizer.style.language
    misfits = [word for word in counts if not alphabet.issuperset(word) and not TAG.fullmatch(word)]
    for change, case in ((lower, "lower"), (upper, "upper")):
        mended = [word for word in misfits if _fits_better(change(word, language), word, alphabet)]
        if mended and sum(counts[word] for word in mended) >= 0.05 * counts.total():
            word = max(mended, key=counts.__getitem__)
            return f"the units are in {case} case, but words such as {quoted(word)} are not; add --{case}case true."
    return None


def _fits_better(changed: str, word: str, alphabet: frozenset[str]) -> bool:
    return len(set(changed) - alphabet) < len(set(word) - alphabet) and changed != word


def _many_unknown_units(counts: Counter[str], tokenizer: Tokenizer) -> str | None:
    unknown = Counter({word: count for word, count in counts.items() if not tokenizer.knows(word)})
    if not unknown or unknown.total() < 0.05 * counts.total():
        return None
    return (
        f"{unknown.total() / counts.total():.0%} of the words, such as {quoted(unknown.most_common(1)[0][0])}, cannot "
        "be spelt in the table's units; check that the text is written as the recogniser writes."
    )
