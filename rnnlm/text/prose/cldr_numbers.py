"""Numbers in the words of Unicode's CLDR, for all languages but English and German."""

import functools
import re

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from rnnlm.text.prose.languages import Language
from rnnlm.text.prose.spoken_numbers import NumberSpeaker, Rule
from rnnlm.text.unspaced import UNSPACED_LETTER

# unicode-rbnf 2.4 drops the word for "thousand" in the first two, and ICU has nothing to check the others against.
_FAULTY_LANGUAGES = ("ga", "lt", "vec", "zu")
_OTHER_CODES = {"nb": "no"}
_ORDINALS = ("spellout-ordinal-masculine", "spellout-ordinal", "spellout-ordinal-common")
# Where unicode-rbnf drops the decimals, inflects the numbers round the mark, or writes a dot for it.
_DECIMAL_WORDS = {
    "ja": "点",
    "kk": "үтір",
    "ky": "үтүр",
    "lv": "komats",
    "mt": "punt",
    "pl": "przecinek",
    "ru": "запятая",
}
_CHINESE = ("zh", "yue")
_WRITTEN_POINT = {"es": "punto"}  # where a country writes a point, and the language's usual mark is a comma
_BLANK_IN_UNSPACED = re.compile(rf"(?<={UNSPACED_LETTER.pattern})[ \u200b]+(?={UNSPACED_LETTER.pattern})")


def _engine_of(language: Language) -> RbnfEngine | None:
    names = (str(language.locale), _OTHER_CODES.get(language.code, language.code))
    known = [name for name in names if name in RbnfEngine.get_supported_languages()]
    return RbnfEngine.for_language(known[0]) if known and language.code not in _FAULTY_LANGUAGES else None


class CldrSpeaker(NumberSpeaker):
    """What its rules cannot say stays digits."""

    def __init__(self, language: Language) -> None:
        self._engine = _engine_of(language)
        self._remembered = functools.lru_cache(maxsize=100_000)(self._format)
        super().__init__(language)

    @property
    def knows_language(self) -> bool:
        return self._engine is not None

    def speak(self, text: str) -> str:
        spoken = super().speak(text)
        is_unspaced = UNSPACED_LETTER.match(self._words(1)) and len(text.split()) <= 1 + len(text) // 5
        return _BLANK_IN_UNSPACED.sub("", spoken) if is_unspaced and spoken != text else spoken.replace("\u200b", "")

    def _format(self, number: int | str, rules: str | None = None) -> str | None:
        if self._engine is None:
            return None
        try:
            return self._engine.format_number(number, FormatPurpose.CARDINAL, [rules] if rules else None).text
        except RbnfError:
            return None

    def _words(self, value: int, kind: str = "cardinal") -> str:
        if kind == "ordinal":
            of_cldr = next(filter(None, (self._remembered(value, rules) for rules in _ORDINALS)), None)
            return of_cldr or (super()._words(value, kind) if self._library_name else self._words(value))
        rules = "spellout-cardinal" if self._language.code in _CHINESE else "spellout-numbering"
        return self._remembered(value, rules) or str(value)

    def _early_rules(self) -> list[Rule]:
        if self._language.code not in _CHINESE:
            return []
        return [
            (r"(?<!\d)\d{4}(?=年)", lambda match: self._digit_by_digit(match[0])),
            (rf"{self._number}[%％]", lambda match: f"百分之{self._plain_number(match)}"),
        ]

    def _signed(self, match: re.Match[str], spoken: str) -> str:
        if not (match["minus"] or match.groupdict().get("sign")):
            return spoken
        before, five, after = self._words(-5).partition(self._words(5))
        return f"{before} {spoken} {after}" if five else f"-{match['number']}"

    @functools.cached_property
    def _decimal_word(self) -> str | None:
        if self._decimal_mark == "." and self._language.code in _WRITTEN_POINT:
            return _WRITTEN_POINT[self._language.code]
        if self._language.code in _DECIMAL_WORDS:
            return _DECIMAL_WORDS[self._language.code]
        example = self._remembered("7.8") or ""
        between = example.removeprefix(self._words(7)).removesuffix(self._words(8))
        return between.strip() if len(between) == len(example) - len(self._words(7) + self._words(8)) else None

    def _decimal(self, whole: str, fraction: str) -> str:
        if self._decimal_word is None:
            return f"{whole}{self._decimal_mark}{fraction}"
        return f"{self._words(int(whole))} {self._decimal_word} {self._digit_by_digit(fraction)}"
