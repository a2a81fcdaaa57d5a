"""Language models for other libraries' CTC beam search. Each library is an extra, imported by its own function."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rnnlm.errors import needs_extra

if TYPE_CHECKING:
    from flashlight.lib.text.dictionary import Dictionary

    from rnnlm.decoders.flashlight_lm import FlashlightLm
    from rnnlm.decoders.pyctcdecode_lm import PyctcdecodeLm
    from rnnlm.scoring.hotwords import HotwordSource
    from rnnlm.scoring.language_model import LanguageModel

__all__ = ["for_flashlight", "for_pyctcdecode"]


def for_pyctcdecode(
    lm: "LanguageModel",
    *,
    alpha: float = 0.7,
    beta: float = 1.0,
    order: int = 4,
    normalize: bool = False,
    hotwords: "HotwordSource | None" = None,
) -> "PyctcdecodeLm":
    """The `language_model` of a `BeamSearchDecoderCTC`, which adds `alpha * ln P + beta` for each word.

    Where the decoder prunes histories, it keeps the best of those that end in the same `order - 1` words.
    `hotwords` is a file of words or phrases to favour, or a list of its lines.
    """
    with needs_extra("pyctcdecode"):
        from rnnlm.decoders.pyctcdecode_lm import PyctcdecodeLm

    return PyctcdecodeLm(lm, alpha, beta, order, normalize, hotwords)


def for_flashlight(
    lm: "LanguageModel",
    words: "Iterable[str] | Dictionary",
    *,
    normalize: bool = False,
    hotwords: "HotwordSource | None" = None,
) -> "FlashlightLm":
    """The `lm` of flashlight-text's `LexiconDecoder`, or of torchaudio's `ctc_decoder`. Its scores are log10.

    `words` is the decoder's word `Dictionary`, or its words in the order of their indices.
    """
    with needs_extra("flashlight"):
        from rnnlm.decoders.flashlight_lm import FlashlightLm

    return FlashlightLm(lm, words, normalize, hotwords)
