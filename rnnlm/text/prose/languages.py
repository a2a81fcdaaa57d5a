"""What cleaning needs to know of a language. Babel has most of it; abbreviations are listed here."""

import functools
from dataclasses import dataclass

from babel import Locale, UnknownLocaleError

from rnnlm.errors import RnnlmError, quoted

DEFAULT_LANGUAGE = "en"
_ORDINALS_WITH_A_STOP = ("de", "cs", "da", "fi", "hu", "is", "lv", "nb", "no", "pl", "sk", "sl", "sr", "tr")

# These stand before a word of their sentence, so they never end it.
_LEADING_ABBREVIATIONS = {
    "en": "mr mrs ms messrs dr prof st jr sr vs cf mt gen rev sen gov capt col lt sgt vol fig viz approx",
    "de": "dr prof hr fr st nr bzw ca vgl ggf evtl inkl zzgl exkl sog bzgl geb gem insb mio mrd abs abb bd dipl ing",
    "es": "sr sra srta sres dr dra prof dña lic ing av avda pág núm sta sto ej ee",
    "fr": "mm mme mlle dr pr st ste cf av bd env ex",
    "it": "sig sigg dott prof avv ing on pag es",
    "nl": "dhr mevr dr prof mr ir drs bijv bv ca nr",
    "pl": "dr prof mgr inż ul al np tzw tj św ok",
    "pt": "sr sra dr dra prof av pág ex",
    "ru": "ул им проф акад тов св рис см напр",
    "tr": "dr prof doç av sn bkz örn",
}
# These end a sentence only if a capital follows.
_OTHER_ABBREVIATIONS = {
    "en": "etc inc ltd co corp bros dept ave blvd rd ft oz lb lbs hr hrs sq al sept tues thurs",
    "de": "usw etc str jh std min tel sept",
    "es": "etc ud uds uu",
    "fr": "etc",
    "it": "ecc",
    "nl": "enz etc",
    "pl": "itd itp tys",
    "pt": "etc",
    "ru": "гг др руб коп тыс млн млрд стр",
    "tr": "vb vs",
}
# These are also words, so only a number after them shows that they are abbreviations.
_ABBREVIATIONS_BEFORE_NUMBERS = "no nos nr pp ch art sec ca tel mon tue wed thu fri sat sun"


@dataclass(frozen=True)
class Language:
    locale: Locale
    leading_abbreviations: frozenset[str]  # all in lower case, without the stop
    other_abbreviations: frozenset[str]
    abbreviations_before_numbers: frozenset[str]
    months: dict[str, str]  # from the name or its abbreviation, in lower case, to the name

    @property
    def code(self) -> str:
        """Without the country."""
        return self.locale.language

    @property
    def ordinals_have_a_stop(self) -> bool:
        return self.code in _ORDINALS_WITH_A_STOP


def _months(locale: Locale) -> dict[str, str]:
    names, short_names = (locale.months["format"][width] for width in ("wide", "abbreviated"))
    months = {short_names[number].rstrip(".").lower(): names[number] for number in names}
    if locale.language in ("en", "de"):  # which have more than one way to shorten a name
        months |= {name[:3].lower(): name for name in names.values()} | {"sept": names[9]}
    months |= {name.lower(): name for name in names.values()}
    return {spelling: name for spelling, name in months.items() if spelling.isalpha()}


@functools.cache
def language_named(name: str | None) -> Language:
    try:
        locale = Locale.parse((name or DEFAULT_LANGUAGE).replace("-", "_"))
    except UnknownLocaleError:
        raise RnnlmError(f"--language cannot be {quoted(str(name))}; give a code such as en, de or pt_BR.") from None
    months = _months(locale)
    short_months = {spelling for spelling, month in months.items() if spelling != month.lower()}
    return Language(
        locale,
        frozenset(_LEADING_ABBREVIATIONS.get(locale.language, "dr prof").split()),
        frozenset(_OTHER_ABBREVIATIONS.get(locale.language, "etc").split()) | short_months,
        frozenset(_ABBREVIATIONS_BEFORE_NUMBERS.split()),
        months,
    )
