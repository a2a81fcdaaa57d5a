"""Numbers, dates and money as they are spoken. num2words has the numbers' words, and Babel the rest of the language."""

import datetime
import functools
import re
from collections.abc import Callable
from decimal import Decimal

import num2words
from babel.dates import format_date
from babel.numbers import get_currency_name, get_decimal_symbol, get_group_symbol
from babel.units import format_unit

from rnnlm.text.prose.languages import Language

Rule = tuple[str, Callable[[re.Match[str]], str]]  # a pattern, and what is said for it

_DIGIT = re.compile(r"\d")
_MAX_DIGITS = 12  # a longer number is read digit by digit
_CURRENCIES = {
    **{"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₺": "TRY", "₴": "UAH"},
    **{"US$": "USD", "R$": "BRL", "A$": "AUD", "C$": "CAD", "HK$": "HKD", "NZ$": "NZD"},
}
# Singular and plural, where people say less than Babel's "US dollars".
_CURRENCY_NAMES = {
    "en": {"$": "dollar dollars", "£": "pound pounds", "¥": "yen yen", "₹": "rupee rupees"},
    "de": {"$": "Dollar Dollar", "£": "Pfund Pfund", "¥": "Yen Yen"},
    "es": {"$": "dólar dólares", "£": "libra libras"},
    "fr": {"$": "dollar dollars", "£": "livre livres"},
    "pt": {"$": "dólar dólares", "US$": "dólar dólares", "R$": "real reais", "£": "libra libras"},
}
_UNITS = {
    "%": "concentr-percent",
    "°C": "temperature-celsius",
    "°F": "temperature-fahrenheit",
    "°": "angle-degree",
    "km/h": "speed-kilometer-per-hour",
    "mph": "speed-mile-per-hour",
    "km": "length-kilometer",
    "cm": "length-centimeter",
    "mm": "length-millimeter",
    "kg": "mass-kilogram",
}
_ORDINAL_SUFFIXES = {"fr": "er|re|ère|e|ème", "es": r"\.?[ºª]", "it": "[ºª]", "pt": r"\.?[ºª]", "nl": "e|de|ste"}
# Where num2words 0.5 fails, or does not end, or says something else.
_FAULTY_LANGUAGES = ("am", "ce")
_FAULTY_ORDINALS = ("cs", "is", "lv", "sk", "sr")
_MINUS = {"bn": "মাইনাস", "cs": "mínus", "kn": "ಮೈನಸ್", "pl": "minus", "sk": "mínus", "te": "మైనస్", "vi": "âm"}
_MAX_DECIMALS = 3
_OTHER_CODES = {"nb": "no", "kk": "kz"}  # num2words' own
_CURRENCY = f"(?P<currency>{'|'.join(map(re.escape, _CURRENCIES))})"
YEAR = r"(?<![\d.,])(?:1[1-9]|20)\d\d(?![.,]?\d)"
RANGE = r"(?<![\d-])(\d{1,4})[-–](\d{1,4})(?![\d-])"
TIME = r"\b(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)\b(?!:\d)"


def _name_in_num2words(language: Language) -> str | None:
    for name in (str(language.locale), _OTHER_CODES.get(language.code, language.code)):
        if name in num2words.CONVERTER_CLASSES and name not in _FAULTY_LANGUAGES:
            return name
    return None


class NumberSpeaker:
    """Text without digits comes back as it was. So does all text in a language that num2words lacks."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._library_name = _name_in_num2words(language)
        self._decimal_mark = get_decimal_symbol(language.locale)
        group_mark = get_group_symbol(language.locale)
        between_groups = r"\s" if group_mark.isspace() else re.escape(group_mark.replace("’", "'"))
        whole = rf"[1-9]\d{{0,2}}(?:{between_groups}\d{{3}}){{1,5}}(?!\d)|\d+"
        self._number = (
            rf"(?P<minus>(?<![\w.,-])-)?(?<!\d)(?P<number>(?:{whole})(?:{re.escape(self._decimal_mark)}\d+)?)"
        )
        self._month = f"(?P<month>(?i:{'|'.join(sorted(language.months, key=len, reverse=True)) or '(?!)'}))"
        self._rules = [(re.compile(pattern), say) for pattern, say in self._all_rules()]

    @property
    def knows_language(self) -> bool:
        return self._library_name is not None

    def speak(self, text: str) -> str:
        """Blanks are put round what is spoken, and other punctuation stays."""
        if not self.knows_language:
            return text
        for pattern, say in self._rules:
            if not _DIGIT.search(text):
                break
            text = pattern.sub(functools.partial(_between_blanks, say), text)
        return text

    def _all_rules(self) -> list[Rule]:
        """In the order in which they are applied. The first few leave digits for later ones."""
        units = "|".join(map(re.escape, _UNITS))
        scale = r"(?: (?P<scale>(?i:thousand|trillion|[mb]illi\w+|millones|mil)\b))?"
        return [
            (r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b", self._date),
            (r"\b(?P<day>\d\d?)(?P<mark>[./])(?P<month>\d\d?)(?P=mark)(?P<year>\d{4})\b", self._date),
            (rf"\b{self._month}\.(?= ?\d)", self._month_name),
            (rf"(?:(?<=\d )|(?<=\d\. )){self._month}\.", self._month_name),
            *self._early_rules(),
            (rf"(?P<sign>(?<![\w.,-])-)?{_CURRENCY} ?{self._number}{scale}", self._money),
            (rf"{self._number}{scale} ?{_CURRENCY}", self._money),
            (rf"{self._number} ?(?P<unit>{units})(?![^\W\d])", self._measure),
            (rf"(?P<unit>%){self._number}", self._measure),
            *self._own_rules(),
            (self._number, self._plain_number),
        ]

    def _early_rules(self) -> list[Rule]:
        """A language's own that have to come before money and measures."""
        return []

    def _own_rules(self) -> list[Rule]:
        if self._language.ordinals_have_a_stop and self._language.code not in _FAULTY_ORDINALS:
            return [(r"(?<![\d.,])([1-9]\d{0,2})\.(?= +\w)", lambda match: self._words(int(match[1]), "ordinal"))]
        if ending := _ORDINAL_SUFFIXES.get(self._language.code):
            return [(rf"\b([1-9]\d{{0,2}})(?:{ending})(?!\w)", lambda match: self._words(int(match[1]), "ordinal"))]
        return []

    def _words(self, value: int, kind: str = "cardinal") -> str:
        return num2words.num2words(value, lang=self._library_name, to=kind).replace(",", "")

    def _digit_by_digit(self, digits: str) -> str:
        return " ".join(self._words(int(digit)) for digit in digits)

    def _parts(self, match: re.Match[str]) -> tuple[str, str]:
        """The digits before the decimal mark, and those after it."""
        whole, _, fraction = match["number"].partition(self._decimal_mark)
        return "".join(_DIGIT.findall(whole)), fraction

    def _signed(self, match: re.Match[str], spoken: str) -> str:
        if not (match["minus"] or match.groupdict().get("sign")):
            return spoken
        minus = _MINUS.get(self._language.code) or self._words(-5).removesuffix(self._words(5))
        return f"{minus} {spoken}"

    def _unsigned(self, whole: str, fraction: str) -> str:
        has_leading_zero = len(whole) > 1 and int(whole[0]) == 0
        if has_leading_zero or len(whole) + len(fraction) > _MAX_DIGITS:
            return self._digit_by_digit(whole + fraction)
        try:
            return self._decimal(whole, fraction) if fraction else self._words(int(whole))
        except OverflowError:  # The Indian languages' words end sooner.
            return self._digit_by_digit(whole + fraction)

    def _decimal(self, whole: str, fraction: str) -> str:
        start = num2words.num2words(float(f"{whole}.{fraction[:_MAX_DECIMALS]}"), lang=self._library_name)
        return f"{start} {self._digit_by_digit(fraction[_MAX_DECIMALS:])}"

    def _plain_number(self, match: re.Match[str]) -> str:
        return self._signed(match, self._unsigned(*self._parts(match)))

    def _counted(self, whole: str, fraction: str) -> str:
        """A number before the thing that it counts."""
        return self._unsigned(whole, fraction)

    def _measure(self, match: re.Match[str]) -> str:
        whole, fraction = self._parts(match)
        count = _count_for_plural(whole, fraction)
        phrase = format_unit(count, _UNITS[match["unit"]], "long", format="0", locale=self._language.locale)
        return self._signed(match, re.sub(r"\d+", f" {self._counted(whole, fraction)} ", phrase))

    def _money(self, match: re.Match[str]) -> str:
        whole, fraction = self._parts(match)
        currency = match["currency"]
        if match["scale"]:
            spoken = f"{self._unsigned(whole, fraction)} {match['scale']} {self._currency_name(currency, 1000)}"
        elif len(fraction) == 2:
            spoken = self._with_cents(whole, int(fraction), currency)
        else:
            name = self._currency_name(currency, _count_for_plural(whole, fraction))
            spoken = f"{self._counted(whole, fraction)} {name}"
        return self._signed(match, spoken)

    def _with_cents(self, whole: str, cents: int, currency: str) -> str:
        spoken = f"{self._counted(whole, '')} {self._currency_name(currency, _count_for_plural(whole, ''))}"
        return f"{spoken} {self._words(cents)}" if cents else spoken

    def _currency_name(self, currency: str, count: Decimal | int) -> str:
        if names := _CURRENCY_NAMES.get(self._language.code, {}).get(currency):
            singular, plural = names.split()
            return singular if count == 1 else plural
        return get_currency_name(_CURRENCIES[currency], count, self._language.locale)

    def _date(self, match: re.Match[str]) -> str:
        """With its month as a word."""
        year, month, day = (int(match[name]) for name in ("year", "month", "day"))
        is_american = str(self._language.locale) in ("en", "en_US")
        if is_american and match.groupdict().get("mark") == "/" and day <= 12:
            day, month = month, day
        try:
            return format_date(datetime.date(year, month, day), "long", self._language.locale)
        except ValueError:  # it only looked like a date
            return match[0]

    def _month_name(self, match: re.Match[str]) -> str:
        return self._language.months.get(match["month"].lower(), match["month"])


def _between_blanks(say: Callable[[re.Match[str]], str], match: re.Match[str]) -> str:
    before = "" if match.string[match.start() - 1 : match.start()] == " " else " "
    after = "" if match.string[match.end() : match.end() + 1] == " " else " "
    return before + say(match) + after


def _count_for_plural(whole: str, fraction: str) -> Decimal:
    """Enough of a number of any length to choose a noun's form by."""
    return Decimal(f"{whole[-6:]}.{fraction[:6]}")
