"""Changing letter case, in which Turkish and Azeri differ from all other languages."""

_DOTLESS_I_LANGUAGES = ("tr", "az")
_DOTTED_AND_DOTLESS_TO_LOWER = str.maketrans("İI", "iı")


def _has_dotless_i(language: str | None) -> bool:
    return language is not None and language[:3].rstrip("_-") in _DOTLESS_I_LANGUAGES


def looks_turkish(text: str) -> bool:
    """Or Azeri. About one letter in twenty is a dotless i there."""
    return text.count("ı") + text.count("İ") > 0.002 * len(text)


def lower(text: str, language: str | None) -> str:
    if _has_dotless_i(language):
        text = text.replace("I\N{COMBINING DOT ABOVE}", "i").translate(_DOTTED_AND_DOTLESS_TO_LOWER)
    return text.lower()


def upper(text: str, language: str | None) -> str:
    if _has_dotless_i(language):
        text = text.replace("i", "İ")
    return text.upper()
