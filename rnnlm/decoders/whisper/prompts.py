"""Whisper's prompts: a token that marks earlier text, that text, and then the tokens that say what to do."""

from collections.abc import Callable
from itertools import takewhile

_TOKENS_OF_TERMS, _EARLIER_TOKENS = 140, 60  # Whisper limits the two together to 223


class Prompts:
    def __init__(self, id_of: Callable[[str], int]) -> None:
        self._start_of_earlier, self._start, self._no_time_stamps = (
            id_of(f"<|{name}|>") for name in ("startofprev", "startoftranscript", "notimestamps")
        )

    def earlier(self, prompt: list[int]) -> list[int]:
        """The end of the earlier text."""
        return prompt[1 : prompt.index(self._start)][-_EARLIER_TOKENS:]

    def _task(self, prompt: list[int]) -> list[int]:
        return prompt[prompt.index(self._start) :]

    def with_terms(self, prompts: list[list[int]], terms: list[list[int]]) -> list[list[int]]:
        """Each with the end of its own terms in front. The prompts of a batch must be equally long."""
        length = min(_TOKENS_OF_TERMS, *map(len, terms))
        return [
            [self._start_of_earlier, *ids[-length:], *self.earlier(prompt), *self._task(prompt)]
            for ids, prompt in zip(terms, prompts)
        ]

    def for_aligning(self, prompt: list[int]) -> list[int]:
        """The end of the earlier text, and the tokens for the language and the task."""
        earlier = self.earlier(prompt)
        task = takewhile(lambda index: self._start <= index < self._no_time_stamps, self._task(prompt))
        return [self._start_of_earlier, *earlier, *task] if earlier else list(task)
