"""Rescoring inside faster-whisper. Its own code runs unchanged, on a copy whose decoder answers with our choice."""

import copy
from itertools import chain, takewhile
from typing import Any, NamedTuple

from faster_whisper import BatchedInferencePipeline, WhisperModel

from rnnlm.decoders.whisper.mending import Swap, Tokens, find_swaps, sounds_alike, swapped
from rnnlm.decoders.whisper.own_words import OwnWords
from rnnlm.decoders.whisper.second_opinions import near_misses, whispers_gains
from rnnlm.decoders.whisper.terms import Terms, terms_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.nbest import Hypothesis
from rnnlm.rescoring.nbest.rescorer import Rescorer
from rnnlm.rescoring.nbest.score_kinds import Kind

# In nats of Whisper's score. It underrates a term that it writes when prompted, where it heard something like it.
_COST_OF_A_SWAP, _BONUS_IF_PROMPTED = 1.0, 2.0
_TOKENS_OF_TERMS, _EARLIER_TOKENS = 140, 60  # in a prompt, which Whisper limits to 223


class Generated(NamedTuple):
    """What faster-whisper reads of CTranslate2's result."""

    sequences_ids: list[list[int]]
    scores: list[float]
    no_speech_prob: float


class RescoringDecoder:
    """In place of a `ctranslate2.models.Whisper`. Threads can share it."""

    def __init__(self, whisper: WhisperModel, rescorer: Rescorer, with_terms: bool) -> None:
        self._decoder, self._rescorer, self._max_length = whisper.model, rescorer, whisper.max_length
        tokenizer = whisper.hf_tokenizer
        end, self._start, self._start_of_earlier = (
            tokenizer.token_to_id(f"<|{name}|>") for name in ("endoftext", "startoftranscript", "startofprev")
        )
        self.tokens = Tokens(lambda text: tokenizer.encode(text, add_special_tokens=False).ids, tokenizer.decode, end)
        self._no_time_stamps, self._with_terms = tokenizer.token_to_id("<|notimestamps|>"), with_terms
        self.own_words = OwnWords(end)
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
        if not self._with_terms:
            return [self.choose(*window, options.get("length_penalty", 1)) for window in zip(results, prompts)]
        mended = self._mended(encoded, prompts, results, options)
        return [Generated([ids], result.scores[:1], result.no_speech_prob) for ids, result in zip(mended, results)]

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

    def _improving(self, ids: list[int], scores: dict[Swap, float], prompt: list[int]) -> list[Swap]:
        """The swaps that the rescorer prefers to none, given what each adds to Whisper's score. The best is first."""
        if not (swaps := list(scores)):
            return []
        variants = [Hypothesis(self.tokens.text(swapped(ids, [swap])), scores[swap]) for swap in swaps]
        as_it_is, earlier = Hypothesis(self.tokens.text(ids), 0.0), self.tokens.text(self._earlier(prompt))
        order = self._rescorer.order_of([as_it_is, *variants], Kind.SUMS, earlier, may_stop_early=False)
        return [swaps[number - 1] for number in takewhile(lambda number: number > 0, order)]

    def _prompt_for_aligning(self, prompt: list[int]) -> list[int]:
        """The end of the earlier text, and the tokens for the language and the task."""
        earlier, own = self._earlier(prompt), prompt[prompt.index(self._start) :]
        start = takewhile(lambda index: self._start <= index < self._no_time_stamps, own)
        return [self._start_of_earlier, *earlier, *start] if earlier else list(start)

    def _mended(
        self, encoded: Any, prompts: list[list[int]], results: list[Any], options: dict[str, Any]
    ) -> list[list[int]]:
        """Each window's best hypothesis, with the better words of its rivals."""
        tokens, windows = self.tokens, [result.sequences_ids[0] for result in results]
        greedily = options | {"beam_size": 1, "num_hypotheses": 1, "patience": 1, "return_logits_vocab": True}
        nearly = [near_misses(one, tokens) for one in self._decoder.generate(encoded, prompts, **greedily)]
        prompted = self._prompted(encoded, prompts, results, options)
        # Whisper is asked only about the swaps that the models favour, which are a quarter of them.
        favoured = []
        for ids, result, close, after_terms, prompt in zip(windows, results, nearly, prompted, prompts):
            swaps = find_swaps(ids, chain(result.sequences_ids, close, after_terms), tokens)
            favoured.append(self._improving(ids, dict.fromkeys(swaps, 0.0), prompt))
        gains = whispers_gains(self._decoder, encoded, self._prompt_for_aligning(prompts[0]), windows, favoured, tokens)

        mended = []
        for ids, of_swaps, rivals, prompt in zip(windows, gains, prompted, prompts):
            suggested = {swap for swap in find_swaps(ids, rivals, tokens) if sounds_alike(ids, swap, tokens)}
            scores = {
                swap: gain - _COST_OF_A_SWAP + _BONUS_IF_PROMPTED * (swap in suggested)
                for swap, gain in of_swaps.items()
            }
            mended.append(swapped(ids, self._improving(ids, scores, prompt)))
            self.own_words.remember(ids, mended[-1])
        return mended

    def choose(self, result: Any, prompt: list[int], length_penalty: float) -> Generated:
        """The best of a window's whole hypotheses."""
        sequences, earlier = result.sequences_ids, self.tokens.text(self._earlier(prompt))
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
        other.model = decoder = RescoringDecoder(whisper, rescorer, with_terms)

        def get_prompt(tokenizer: Any, previous_tokens: list[int], **options: Any) -> list[int]:
            return whisper.get_prompt(tokenizer, decoder.own_words.restored(previous_tokens), **options)

        other.get_prompt = get_prompt
    else:
        raise TypeError("expected faster-whisper's WhisperModel or BatchedInferencePipeline")
    return other
