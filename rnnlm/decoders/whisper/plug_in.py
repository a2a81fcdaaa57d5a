"""Rescoring inside faster-whisper. Its own code runs unchanged, on a copy whose decoder answers with our choice."""

import copy
from itertools import takewhile
from typing import Any, NamedTuple

from faster_whisper import BatchedInferencePipeline, WhisperModel

from rnnlm.decoders.whisper.mending import Tokens, find_swaps, swapped
from rnnlm.decoders.whisper.terms import Terms, terms_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.nbest import Hypothesis
from rnnlm.rescoring.nbest.rescorer import Rescorer
from rnnlm.rescoring.nbest.score_kinds import Kind

# In nats of Whisper's score. Its own for the new words is not known, since whole hypotheses differ in other ways too.
COST_OF_A_SWAP = 1.0
_TOKENS_OF_TERMS, _EARLIER_TOKENS = 140, 60  # in a prompt, which Whisper limits to 223


class Generated(NamedTuple):
    """What faster-whisper reads of CTranslate2's result."""

    sequences_ids: list[list[int]]
    scores: list[float]
    no_speech_prob: float


class RescoringDecoder:
    """In place of a `ctranslate2.models.Whisper`. It keeps nothing between calls, so threads can share it."""

    def __init__(self, whisper: WhisperModel, rescorer: Rescorer, with_terms: bool) -> None:
        self._decoder, self._rescorer, self._max_length = whisper.model, rescorer, whisper.max_length
        tokenizer = whisper.hf_tokenizer
        end, self._start, self._start_of_earlier = (
            tokenizer.token_to_id(f"<|{name}|>") for name in ("endoftext", "startoftranscript", "startofprev")
        )
        self.tokens = Tokens(lambda text: tokenizer.encode(text, add_special_tokens=False).ids, tokenizer.decode, end)
        self.terms = terms_of(rescorer.opened, self.tokens.encode) if with_terms else Terms({})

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
        prompted = self._prompted(encoded, prompts, results, options)
        return [
            self.choose(result, rivals, prompt, options.get("length_penalty", 1))
            for result, rivals, prompt in zip(results, prompted, prompts)
        ]

    def _earlier(self, prompt: list[int]) -> list[int]:
        return prompt[1 : prompt.index(self._start)][-_EARLIER_TOKENS:]

    def _prompted(
        self, encoded: Any, prompts: list[list[int]], results: list[Any], options: dict[str, Any]
    ) -> list[list[list[int]]]:
        """Each window's hypotheses once more, after the terms that sound like something that was heard in it."""
        terms = [self.terms.like(self.tokens.text(result.sequences_ids[0])) for result in results]
        if not any(terms):
            return [[] for _ in prompts]
        spelt = [self.tokens.encode(f" {', '.join(some or max(terms))}.") for some in terms]
        length = min(_TOKENS_OF_TERMS, *map(len, spelt))  # The prompts of a batch must be equally long.
        longer = [
            [self._start_of_earlier, *ids[-length:], *self._earlier(prompt), *prompt[prompt.index(self._start) :]]
            for ids, prompt in zip(spelt, prompts)
        ]
        options = options | {"max_length": self._max_length}
        return [result.sequences_ids for result in self._decoder.generate(encoded, longer, **options)]

    def _mended(self, ids: list[int], rivals: list[list[int]], earlier: str) -> list[int]:
        if not (swaps := find_swaps(ids, rivals, self.tokens)):
            return ids
        variants = [Hypothesis(self.tokens.text(swapped(ids, [swap])), -COST_OF_A_SWAP) for swap in swaps]
        as_it_is = Hypothesis(self.tokens.text(ids), 0.0)
        order = self._rescorer.order_of([as_it_is, *variants], Kind.SUMS, earlier, may_stop_early=False)
        return swapped(ids, [swaps[number - 1] for number in takewhile(lambda number: number > 0, order)])

    def choose(self, result: Any, prompted: list[list[int]], prompt: list[int], length_penalty: float) -> Generated:
        """The best of a window's hypotheses, and then each better word that any other has."""
        sequences, earlier = result.sequences_ids, self.tokens.text(self._earlier(prompt))
        hypotheses = [
            Hypothesis(self.tokens.text(ids), score * max(1, len(ids)) ** (length_penalty - 1), num_tokens=len(ids))
            for ids, score in zip(sequences, result.scores)
        ]
        best = self._rescorer.order_of(hypotheses, Kind.MEANS, earlier, may_stop_early=True)[0]
        ids = self._mended(sequences[best], [*sequences, *prompted], earlier) if prompted else sequences[best]
        return Generated([ids], [result.scores[best]], result.no_speech_prob)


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
    else:
        raise TypeError("expected faster-whisper's WhisperModel or BatchedInferencePipeline")
    return other
