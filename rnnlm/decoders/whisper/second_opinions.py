"""Asking Whisper more about windows that it has decoded: what else it nearly wrote, and how likely a swap is."""

from typing import Any

import ctranslate2
import numpy as np

from rnnlm.arrays import Floats
from rnnlm.decoders.whisper.swaps import Swap, Tokens, swapped, words_of

_RUNNERS_UP, _NATS_BEHIND = 6, 4
_TOKENS_AFTER_A_SWAP = 3  # whose probabilities it is taken to change
_TOKENS_BETWEEN_SWAPS = 5  # that are judged in one pass
_MOST_PASSES = 12
_FRAMES_OF_A_WINDOW = 3000
_LOWEST_PROBABILITY = 1e-12


def _on_cpu(logits: Any) -> Floats:
    return np.array(logits.to(ctranslate2.DataType.float32).to_device(ctranslate2.Device.cpu)).ravel()


def near_misses(greedy: Any, tokens: Tokens) -> list[list[int]]:
    """From a greedy search with its logits: its result, and that with each word that came close to one of its own.

    The few hypotheses of a beam differ in only a few places of a long window. These differ wherever Whisper was unsure.
    """
    ids, logits = greedy.sequences_ids[0], greedy.logits[0]
    rivals = [ids]
    for word in words_of(ids[: len(logits)], tokens):
        scores = _on_cpu(logits[word.start])[: tokens.first_special]
        close = np.flatnonzero(scores > scores[ids[word.start]] - _NATS_BEHIND)
        for index in close[np.argsort(-scores[close], kind="stable")][:_RUNNERS_UP].tolist():
            text = tokens.decode([index])
            if index != ids[word.start] and text.startswith(" ") and text[1:].isalpha():
                rivals.append([*ids[: word.start], index, *ids[word.end :]])
    return rivals


def _in_passes(swaps: list[Swap]) -> list[list[Swap]]:
    """Each holds swaps that are far apart, in their order in the text. Earlier ones of the list get earlier passes."""
    passes: list[list[Swap]] = [[] for _ in range(_MOST_PASSES)]
    for swap in swaps:
        for taken in passes:
            if all(max(swap.start - one.end, one.start - swap.end) >= _TOKENS_BETWEEN_SWAPS for one in taken):
                taken.append(swap)
                break
    return [sorted(taken) for taken in passes]


def _local_score(log_probs: Floats, ids: list[int], start: int, end: int, tokens: Tokens) -> float:
    """Of `ids[start:end]` and the few tokens after them. `log_probs` leave the time stamps out."""
    first = sum(index < tokens.first_special for index in ids[:start])
    return float(log_probs[first : first + end - start + _TOKENS_AFTER_A_SWAP].sum())


def whispers_gains(
    decoder: Any, encoded: Any, prompt: list[int], windows: list[list[int]], swaps: list[list[Swap]], tokens: Tokens
) -> list[dict[Swap, float]]:
    """For each window, the nats that Whisper's score gains by each swap. Of very many, the last are left out."""

    def log_probs_of(sequences: list[list[int]]) -> list[Floats]:
        texts = [[index for index in ids if index < tokens.first_special] or tokens.encode(".") for ids in sequences]
        results = decoder.align(encoded, prompt, texts, _FRAMES_OF_A_WINDOW, median_filter_width=1)
        return [np.log(np.maximum(result.text_token_probs, _LOWEST_PROBABILITY)) for result in results]

    gains: list[dict[Swap, float]] = [{} for _ in windows]
    as_they_are = log_probs_of(windows) if any(swaps) else []
    for of_windows in filter(any, zip(*map(_in_passes, swaps))):
        changed = [swapped(ids, some) for ids, some in zip(windows, of_windows)]
        for number, log_probs in enumerate(log_probs_of(changed)):
            shift = 0
            for swap in of_windows[number]:
                start = swap.start + shift
                new = _local_score(log_probs, changed[number], start, start + len(swap.ids), tokens)
                old = _local_score(as_they_are[number], windows[number], swap.start, swap.end, tokens)
                gains[number][swap] = new - old
                shift += len(swap.ids) - (swap.end - swap.start)
    return gains
