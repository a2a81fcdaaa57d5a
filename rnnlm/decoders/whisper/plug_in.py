"""Rescoring inside faster-whisper. Its own code runs unchanged, on a copy whose decoder answers with our choice."""

import copy
from typing import Any, NamedTuple

from faster_whisper import BatchedInferencePipeline, WhisperModel

from rnnlm.decoders.whisper.mender import Mender
from rnnlm.decoders.whisper.prompts import Prompts
from rnnlm.decoders.whisper.swaps import Tokens
from rnnlm.errors import RnnlmError
from rnnlm.formats.nbest import Hypothesis
from rnnlm.rescoring.nbest.rescorer import Rescorer
from rnnlm.rescoring.nbest.score_kinds import Kind


class Generated(NamedTuple):
    """What faster-whisper reads of CTranslate2's result."""

    sequences_ids: list[list[int]]
    scores: list[float]
    no_speech_prob: float


class RescoringDecoder:
    """In place of a `ctranslate2.models.Whisper`. Threads can share it."""

    def __init__(self, whisper: WhisperModel, rescorer: Rescorer, with_terms: bool) -> None:
        self._decoder, self._rescorer, tokenizer = whisper.model, rescorer, whisper.hf_tokenizer
        end, self._prompts = tokenizer.token_to_id("<|endoftext|>"), Prompts(tokenizer.token_to_id)
        self.tokens = Tokens(lambda text: tokenizer.encode(text, add_special_tokens=False).ids, tokenizer.decode, end)
        self.mender = Mender(whisper, rescorer, self.tokens, self._prompts) if with_terms else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `copy` asks, before there is a decoder
            raise AttributeError(name)
        return getattr(self._decoder, name)

    def generate(self, encoded: Any, prompts: list[list[int]], **options: Any) -> list[Any]:
        """For each window. Samples, to which Whisper falls back when its search has failed, are left alone."""
        if options.get("sampling_topk", 1) != 1:
            return self._decoder.generate(encoded, prompts, **options)
        beam = options.get("beam_size", 5)
        options |= {"num_hypotheses": max(1, int(beam * min(1, options.get("patience", 1)))), "return_scores": True}
        results = self._decoder.generate(encoded, prompts, **options)
        if not self.mender:
            return [self.choose(*window, options.get("length_penalty", 1)) for window in zip(results, prompts)]
        mended = self.mender.mended(encoded, prompts, [result.sequences_ids for result in results], options)
        return [Generated([ids], result.scores[:1], result.no_speech_prob) for ids, result in zip(mended, results)]

    def choose(self, result: Any, prompt: list[int], length_penalty: float) -> Generated:
        """The best of a window's whole hypotheses."""
        sequences, earlier = result.sequences_ids, self.tokens.text(self._prompts.earlier(prompt))
        hypotheses = [
            Hypothesis(self.tokens.text(ids), score * max(1, len(ids)) ** (length_penalty - 1), num_tokens=len(ids))
            for ids, score in zip(sequences, result.scores)
        ]
        best = self._rescorer.order_of(hypotheses, Kind.MEANS, earlier, may_stop_early=True)[0]
        return Generated([sequences[best]], [result.scores[best]], result.no_speech_prob)


def with_rescoring(whisper: Any, rescorer: Rescorer, with_terms: bool) -> Any:
    if not isinstance(rescorer, Rescorer):
        raise TypeError("expected an rnnlm.Rescorer")
    if rescorer.has_lm_score:
        raise RnnlmError("these weights are for lists with two scores, and Whisper gives one; tune on its lists.")
    other = copy.copy(whisper)
    if isinstance(whisper, BatchedInferencePipeline):
        other.model = with_rescoring(whisper.model, rescorer, with_terms)
    elif isinstance(whisper, WhisperModel):
        other.model = RescoringDecoder(whisper, rescorer, with_terms)
        if mender := other.model.mender:
            other.get_prompt = lambda tokenizer, previous_tokens, **options: whisper.get_prompt(
                tokenizer, mender.own_words.restored(previous_tokens), **options
            )
    else:
        raise TypeError("expected faster-whisper's WhisperModel or BatchedInferencePipeline")
    return other
