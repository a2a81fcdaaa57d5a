"""Warnings about text that can be read, but is probably not what was meant."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from rnnlm.errors import quoted
from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
_SENTENCES_LOOKED_AT = 1000
_PUNCTUATED = re.compile(r"[^\W\d][,;:!?\"”»，。]+$")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]")  # Thai, Lao, kana and Chinese characters


def _warn_of_look_alikes(source: object, words: set[str]) -> None:
    if glued := [word for word in words if "\N{NO-BREAK SPACE}" in word]:
        _log.warning(
            "%s: %s is one word, since its space is a no-break one; replace those.", source, quoted(min(glued))
        )
    if twice := [word for word in words if word != unicodedata.normalize("NFC", word) in words]:
        _log.warning(
            "%s: %s occurs in two Unicode forms, as two words; convert the text to one.", source, quoted(min(twice))
        )


def warn_of_form(source: object, text: Iterable[list[str]]) -> None:
    sentences = list(islice(filter(None, text), _SENTENCES_LOOKED_AT))
    firsts = [words[0] for words in sentences[:100]]
    words = [word for sentence in sentences for word in sentence[:2000]]
    if len(firsts) >= 3 and len(set(firsts)) == len(firsts) and all(re.search(r"\d", word) for word in firsts):
        _log.warning("%s: the first words look like utterance ids; add --utt-ids true.", source)
        words = [word for sentence in sentences for word in sentence[1:2000]]
    unspaced = [word for word in words if _UNSPACED_SCRIPT.search(word)]
    full_stops = sum(bool(re.search(r"[^\W\d]{2}\.$", sentence[-1])) for sentence in sentences)
    if not words:
        return
    _warn_of_look_alikes(source, set(words))
    if sum(map(len, words)) > 20 * len(words) or (
        len(unspaced) > len(words) / 2 and sum(map(len, unspaced)) > 6 * len(unspaced)
    ):
        _log.warning("%s: the text looks unsegmented; put blanks between its words.", source)
    elif sum(bool(_PUNCTUATED.search(word)) for word in words) > 0.02 * len(words) or full_stops > len(sentences) / 2:
        _log.warning(
            "%s: this looks like prose, whose punctuation is taken as part of words; add --clean-text true.", source
        )
    elif len(words) > 500 * len(sentences):
        _log.warning("%s: the lines are very long; a model learns more from one sentence on a line.", source)


def _composed(word: str) -> str:
    return unicodedata.normalize("NFKC", word)


def warn_of_unknown_words(source: object, counts: Counter[str], tokenizer: Tokenizer | Vocabulary) -> None:
    if isinstance(tokenizer, Vocabulary):
        tokenizer = Tokenizer(tokenizer, None)
    vocabulary = tokenizer.vocabulary
    unknown = Counter({word: count for word, count in counts.items() if not tokenizer.knows(word)})
    share = unknown.total() / max(1, counts.total())
    if share < 0.002:
        return
    forms = {_composed(word): word for word in vocabulary.words if not word.isascii()}
    cases = {word.casefold(): word for word in reversed(vocabulary.words)}
    other_form = {
        word: known for word in unknown if (known := forms.get(form := _composed(word), form)) in vocabulary.ids
    }
    # Where the vocabulary has both cases, a rare word's other case is no sign of anything.
    has_one_case = len(cases) > 0.98 * len(vocabulary)
    other_case = {word: cases[word.casefold()] for word in unknown if word.casefold() in cases}
    for matches, least_share, difference in (
        (other_form, 0.002, "Unicode form"),
        (other_case, 0.02 if has_one_case else 0.1, "case"),
    ):
        if sum(unknown[word] for word in matches) >= least_share * counts.total():
            word = max(matches, key=unknown.__getitem__)
            is_lower = difference == "case" and word.lower() == matches[word]
            remedy = "add --lowercase true" if is_lower else "convert the text"
            known = ascii(matches[word][:40]) if matches is other_form else quoted(matches[word])
            _log.warning(
                "%s: words such as %s differ in %s from the vocabulary's (%s), and so are unknown; %s.",
                *(source, quoted(word), difference, known, remedy),
            )
            return
    if share > 0.2 and counts.total() >= 50:
        _log.warning(
            "%s: %.0f%% of the words, such as %s, are outside the vocabulary; check that it is meant for this text.",
            *(source, 100 * share, quoted(unknown.most_common(1)[0][0])),
        )
