"""Plug-ins for other libraries' decoders. Each library is an extra, imported by its own function."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from rnnlm.errors import RnnlmError, needs_extra

if TYPE_CHECKING:
    from flashlight.lib.text.dictionary import Dictionary

    from rnnlm.decoders.flashlight_lm import FlashlightLm
    from rnnlm.decoders.pyctcdecode_lm import PyctcdecodeLm
    from rnnlm.rescoring.nbest.rescorer import Rescorer
    from rnnlm.scoring.language_model import LanguageModel
    from rnnlm.scoring.word_model import WordModel
    from rnnlm.scoring.wrappers.boosted import HotwordSource

__all__ = ["for_faster_whisper", "for_flashlight", "for_pyctcdecode"]
Whisper = TypeVar("Whisper")


def for_faster_whisper(whisper: Whisper, rescorer: "Rescorer", *, terms: bool = True) -> Whisper:
    """A copy of a `WhisperModel` or a `BatchedInferencePipeline`, whose `transcribe` rescores each window.

    With `terms`, a window is decoded again with hot words and hard words of the model's text as its prompt.
    """
    with needs_extra("whisper"):
        from rnnlm.decoders.whisper.plug_in import with_rescoring

    return with_rescoring(whisper, rescorer, terms)


def _for_a_search(lm: "LanguageModel", hotwords: "HotwordSource | None") -> "WordModel":
    model = lm.models.with_hotwords(hotwords).as_one()
    if model.tokenizer.reverse:
        raise RnnlmError("a decoder reads forwards, so it cannot use a backward model; load a forward one.")
    model.start()  # which a model of whole sentences refuses
    return model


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

    return PyctcdecodeLm(_for_a_search(lm, hotwords), alpha, beta, order, normalize)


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

    return FlashlightLm(_for_a_search(lm, hotwords), words, normalize)
