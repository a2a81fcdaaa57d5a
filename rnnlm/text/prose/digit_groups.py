"""Writing every way of grouping digits, and either decimal mark, as a language usually does."""

import re

from babel.numbers import get_decimal_symbol, get_group_symbol

from rnnlm.text.prose.languages import Language

_START, _END = r"(?<![\d.,:/'])(?<!\d )", r"(?!\d)(?! \d{2})"
_IN_THREES = r"[1-9]\d{0,2}(?P<mark>[ .,'])\d{3}(?:(?P=mark)\d{3}){0,4}"
_INDIAN = r"[1-9]\d?(?:,\d\d){1,5},\d{3}"


class DigitGroups:
    def __init__(self, language: Language) -> None:
        self._decimal_mark = get_decimal_symbol(language.locale)
        self._group_mark = " " if (mark := get_group_symbol(language.locale)).isspace() else mark.replace("’", "'")
        self._arabic_marks = str.maketrans({"٫": self._decimal_mark, "٬": self._group_mark})
        self._grouped = re.compile(rf"{_START}(?:{_INDIAN}|{_IN_THREES}){_END}")
        # Three digits would be a group. After a comma four are the next of a list, as in "May 5,1990".
        other = r",(?=\d\d?(?!\d))|(?<=\b0)," if self._decimal_mark == "." else r"\.(?!\d{3}(?!\d))|(?<=\b0)\."
        self._other_decimal = re.compile(rf"(?<![\d.,:/])(\d+)(?:{other})(\d+)(?![.,:/]?\d| Uhr)")

    def _regrouped(self, match: re.Match[str]) -> str:
        mark, number = match["mark"], match[0]
        if mark == self._decimal_mark and number.count(mark) == 1:
            return number
        return f"{int(''.join(filter(str.isdecimal, number))):,}".replace(",", self._group_mark)

    def as_usual(self, text: str) -> str:
        text = self._grouped.sub(self._regrouped, text.translate(self._arabic_marks))
        return self._other_decimal.sub(rf"\1{self._decimal_mark}\2", text)
