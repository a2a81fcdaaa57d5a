"""How German says its ordinals, years and times."""

import re

from rnnlm.text.prose.spoken_numbers import RANGE, TIME, YEAR, NumberSpeaker, Rule

_POSSESSIVES = ("ein", "mein", "dein", "sein", "ihr", "unser", "dies", "jed")
# By the word before the ordinal: "der dritte", "am dritten", "sein dritter".
ORDINAL_ENDINGS = {
    **dict.fromkeys(("der", "die", "das", "ins", "ans", "jeder", "dieser"), ""),
    **dict.fromkeys(("am", "im", "vom", "zum", "zur", "beim", "den", "dem", "des", "bis", "ab", "seit"), "n"),
    **{f"{stem}e": "" for stem in _POSSESSIVES},
    **{stem + ending: "n" for stem in _POSSESSIVES for ending in ("em", "en", "es")},
    **{f"{stem}er": "n" for stem in _POSSESSIVES[:-2]},
    **dict.fromkeys(("ein", "mein", "dein", "sein", "ihr", "unser"), "r"),
}
_PREPOSITIONS = ("in", "an", "auf", "aus", "bei", "mit", "nach", "seit", "von", "vor", "zu", "ab", "während")


class GermanSpeaker(NumberSpeaker):
    def _early_rules(self) -> list[Rule]:
        return [(RANGE, lambda match: f"{match[1]} bis {match[2]}")]

    def _own_rules(self) -> list[Rule]:
        preposition = f"(?P<preposition>(?i:{'|'.join(_PREPOSITIONS)}) )?"
        return [
            (rf"{TIME}(?: Uhr\b)?", self._time),
            (r"\b(?P<hour>[01]?\d|2[0-4])(?:\.(?P<minute>[0-5]\d))? Uhr\b", self._time),
            (rf"(?:\b{preposition}(?P<before>[^\W\d]+) +)?(?<![\d.,])(?P<digits>\d{{1,3}})\.(?= +\w)", self._ordinal),
            (r"\b((?:1\d|20)?\d0)(ern?)\b", lambda match: self._words(int(match[1]), "year") + match[2]),  # 1980er
            (rf"(?<!-){YEAR}", lambda match: self._words(int(match[0]), "year")),
        ]

    def _counted(self, whole: str, fraction: str) -> str:
        return "ein" if whole == "1" and not fraction else super()._counted(whole, fraction)

    def _decimal(self, whole: str, fraction: str) -> str:
        return f"{self._words(int(whole))} Komma {self._digit_by_digit(fraction)}"

    def _time(self, match: re.Match[str]) -> str:
        hour = self._counted(str(int(match["hour"])), "")
        minute = int(match["minute"] or 0)
        return f"{hour} Uhr {self._words(minute)}" if minute else f"{hour} Uhr"

    def _ordinal(self, match: re.Match[str]) -> str:
        before = (match["before"] or "").lower()
        is_dative = before == "der" and match["preposition"]  # "in der dritten"
        ending = "n" if is_dative else ORDINAL_ENDINGS.get(before, "r")
        words_before = match.string[match.start() : match.start("digits")]
        return words_before + self._words(int(match["digits"]), "ordinal") + ending
