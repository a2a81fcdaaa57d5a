"""How English says its years, days, times, fractions and money."""

import re

from rnnlm.text.prose.spoken_numbers import RANGE, TIME, YEAR, NumberSpeaker, Rule

_DAY = r"(?P<day>[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b(?![.,:]\d)"
_CENTS = {"$": ("cent", "cents"), "€": ("cent", "cents"), "£": ("penny", "pence")}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}  # as in $5m
_FRACTIONS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
_MONTHS_THAT_ARE_WORDS = ("may", "march", "mar")


class EnglishSpeaker(NumberSpeaker):
    def _early_rules(self) -> list[Rule]:
        return [
            (r"(?<![\d-])(?:\(\d{3}\) ?|(?:\d-)?\d{3}-)?\d{3}-\d{4}(?![\d-])", self._telephone_number),
            (RANGE, lambda match: f"{match[1]} to {match[2]}"),
            (r"(?<=[$€£¥])(\d+(?:\.\d+)?)(?i:(k|m|bn?))\b", lambda match: f"{match[1]} {_SCALES[match[2].lower()]}"),
        ]

    def _own_rules(self) -> list[Rule]:
        return [
            (TIME + r"(?P<before_am_or_pm>(?= ?(?i:[ap]\.?m)\b))?", self._time),
            (rf"\b{self._month} {_DAY}", self._month_and_day),
            (rf"(?P<the>\b[Tt]he )?(?<![\w.,]){_DAY} {self._month}\b", self._day_and_month),
            (rf"{self._number}(?i:st|nd|rd|th)\b", self._ordinal),
            (r"(?<!\w)'?(?P<decade>(?:1\d|20)?[1-9]0|(?:1\d|20)00)'?s\b", self._decade),
            (r"(?:#|\b[Nn]o\. ?)(?=\d)", lambda _: "number"),
            (r"(?<![\d/])(?P<above>[1-9])/(?P<below>[2-9]|10)(?![\d/])", self._fraction),
            (r"(?<![\d.])\d+(?:\.\d+){2,}", lambda match: match[0].replace(".", " point ")),
            (r"(?<![\w.])\.(\d+)", lambda match: f"point {self._digit_by_digit(match[1])}"),
            (rf"(?<!-){YEAR}", lambda match: self._words(int(match[0]), "year")),
        ]

    def _words(self, value: int, kind: str = "cardinal") -> str:
        """Recognisers write "twenty one" as two words."""
        return super()._words(value, kind).replace("-", " ")

    def _decimal(self, whole: str, fraction: str) -> str:
        return f"{self._words(int(whole))} point {self._digit_by_digit(fraction)}"

    def _with_cents(self, whole: str, cents: int, currency: str) -> str:
        if not cents or currency not in _CENTS:
            return super()._with_cents(whole, cents, currency)
        singular, plural = _CENTS[currency]
        change = f"{self._words(cents)} {singular if cents == 1 else plural}"
        return change if whole == "0" else f"{super()._with_cents(whole, 0, currency)} {change}"

    def _time(self, match: re.Match[str]) -> str:
        hour, minute = self._words(int(match["hour"])), int(match["minute"])
        if minute == 0:
            return f"{hour} o'clock" if match["before_am_or_pm"] is None else hour
        return f"{hour} oh {self._words(minute)}" if minute < 10 else f"{hour} {self._words(minute)}"

    def _month_and_day(self, match: re.Match[str]) -> str:
        if match["month"] in _MONTHS_THAT_ARE_WORDS:
            return match[0]
        return f"{self._month_name(match)} {self._words(int(match['day']), 'ordinal')}"

    def _day_and_month(self, match: re.Match[str]) -> str:
        if match["month"] in _MONTHS_THAT_ARE_WORDS:
            return match[0]
        return f"{match['the'] or 'the '}{self._words(int(match['day']), 'ordinal')} of {self._month_name(match)}"

    def _ordinal(self, match: re.Match[str]) -> str:
        whole, fraction = self._parts(match)
        if fraction or len(whole) > 9:
            return match[0]
        return self._words(int(whole), "ordinal")

    def _decade(self, match: re.Match[str]) -> str:
        return re.sub("y$", "ie", self._words(int(match["decade"]), "year")) + "s"

    def _telephone_number(self, match: re.Match[str]) -> str:
        return self._digit_by_digit(re.sub(r"\D", "", match[0]))

    def _fraction(self, match: re.Match[str]) -> str:
        above, below = int(match["above"]), int(match["below"])
        if above >= below:
            return match[0]
        ordinal = self._words(below, "ordinal")
        singular, plural = _FRACTIONS.get(below, (ordinal, f"{ordinal}s"))
        return f"{self._words(above)} {singular if above == 1 else plural}"
