"""Mending Whisper's best hypothesis of each window with the better words of its rivals."""

from collections.abc import Iterable
from itertools import chain, takewhile
from typing import Any

from faster_whisper import WhisperModel

from rnnlm.decoders.whisper.own_words import OwnWords
from rnnlm.decoders.whisper.prompts import Prompts
from rnnlm.decoders.whisper.second_opinions import near_misses, whispers_gains
from rnnlm.decoders.whisper.swaps import Swap, Tokens, find_swaps, sounds_alike, swapped
from rnnlm.decoders.whisper.terms import terms_of
from rnnlm.formats.nbest import Hypothesis
from rnnlm.rescoring.nbest.rescorer import Rescorer
from rnnlm.rescoring.nbest.score_kinds import Kind

# In nats of Whisper's score. It underrates a term that it writes when prompted, where it heard something like it.
_COST_OF_A_SWAP, _BONUS_IF_PROMPTED = 1.0, 2.0


class Mender:
    def __init__(self, whisper: WhisperModel, rescorer: Rescorer, tokens: Tokens, prompts: Prompts) -> None:
        self._decoder, self._max_length = whisper.model, whisper.max_length
        self._rescorer, self._tokens, self._prompts = rescorer, tokens, prompts
        self.terms = terms_of(rescorer.opened, tokens.encode)
        self.own_words = OwnWords(tokens.first_special)

    def mended(
        self, encoded: Any, prompts: list[list[int]], beams: list[list[list[int]]], options: dict[str, Any]
    ) -> list[list[int]]:
        """`beams` hold each window's hypotheses, the best first, as the decoder gave them with these `options`."""
        windows = [beam[0] for beam in beams]
        nearly_written = self._near_misses(encoded, prompts, options)
        after_terms = self._after_terms(encoded, prompts, windows, options)
        bonuses = list(map(self._bonuses, windows, map(chain, beams, nearly_written), after_terms))
        # Whisper is asked only about the swaps that the models favour, which are a quarter of them.
        favoured = list(map(self._improving, windows, (dict.fromkeys(swaps, 0.0) for swaps in bonuses), prompts))
        aligning = self._prompts.for_aligning(prompts[0])
        gains = whispers_gains(self._decoder, encoded, aligning, windows, favoured, self._tokens)

        mended = []
        for ids, gain_of, bonus_of, prompt in zip(windows, gains, bonuses, prompts):
            scores = {swap: gain - _COST_OF_A_SWAP + bonus_of[swap] for swap, gain in gain_of.items()}
            mended.append(swapped(ids, self._improving(ids, scores, prompt)))
            self.own_words.remember(ids, mended[-1])
        return mended

    def _near_misses(self, encoded: Any, prompts: list[list[int]], options: dict[str, Any]) -> list[list[list[int]]]:
        greedily = options | {"beam_size": 1, "num_hypotheses": 1, "patience": 1, "return_logits_vocab": True}
        return [near_misses(result, self._tokens) for result in self._decoder.generate(encoded, prompts, **greedily)]

    def _after_terms(
        self, encoded: Any, prompts: list[list[int]], windows: list[list[int]], options: dict[str, Any]
    ) -> list[list[list[int]]]:
        """Each window's hypotheses once more, after the terms that sound like something that was heard in it."""
        terms = [self.terms.like(self._tokens.text(ids)) for ids in windows]
        if not any(terms):
            return [[] for _ in prompts]
        spelt = [self._tokens.encode(f" {', '.join(some or max(terms))}.") for some in terms]
        longer, options = self._prompts.with_terms(prompts, spelt), options | {"max_length": self._max_length}
        return [result.sequences_ids for result in self._decoder.generate(encoded, longer, **options)]

    def _bonuses(self, ids: list[int], rivals: Iterable[list[int]], prompted: list[list[int]]) -> dict[Swap, float]:
        """Every swap that the rivals offer, with what it gains by having been prompted."""
        bonuses = dict.fromkeys(find_swaps(ids, rivals, self._tokens), 0.0)
        for swap in find_swaps(ids, prompted, self._tokens):
            bonuses[swap] = _BONUS_IF_PROMPTED * sounds_alike(ids, swap, self._tokens)
        return bonuses

    def _improving(self, ids: list[int], scores: dict[Swap, float], prompt: list[int]) -> list[Swap]:
        """The swaps that the rescorer prefers to none, given what each adds to Whisper's score. The best is first."""
        if not (swaps := list(scores)):
            return []
        text = self._tokens.text
        variants = [Hypothesis(text(swapped(ids, [swap])), scores[swap]) for swap in swaps]
        as_it_is, earlier = Hypothesis(text(ids), 0.0), text(self._prompts.earlier(prompt))
        order = self._rescorer.order_of([as_it_is, *variants], Kind.SUMS, earlier, may_stop_early=False)
        return [swaps[number - 1] for number in takewhile(lambda number: number > 0, order)]
