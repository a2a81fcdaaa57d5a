"""Running the network over sentences that follow one another, in a document or a recording."""

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.word_model import Request
from rnnlm.text.splits import Split

_POSITIONS_AT_ONCE = 512


def read_in_context(
    scorer: Scorer, sentences: list[list[int]], request: Request, keeps_state: bool
) -> tuple[Floats, Floats | None]:
    """The [N, D] outputs before all their ids, and the [1, S] memory after the last turn.

    Only a model that was trained on running text keeps its state, which would harm others. None is a fresh one.
    """
    outputs, memory = [], request.before
    for rows, turn in request.rows_of_turns():
        rivals = Split.of(sentences[rows], scorer.special.eos)
        some, following = _read_turn(scorer, None if turn.is_first else memory, rivals, turn.said)
        outputs.append(some)
        memory = following if keeps_state else None
    return np.concatenate(outputs), memory


def _read_turn(scorer: Scorer, before: Floats | None, rivals: Split, said: int) -> tuple[Floats, Floats]:
    """The [N, D] outputs before the targets, and the [1, S] memory before the `</s>` of rival `said`."""
    inputs, lengths = rivals.inputs(scorer.special.bos if before is None else scorer.special.eos), rivals.lengths
    outputs = np.empty((len(inputs), scorer.vectors.shape[1]), np.float32)
    memory = memory_of_said = (scorer.backend.initial_state(1) if before is None else before).repeat(
        len(rivals), axis=0
    )
    unfinished, first = np.arange(len(rivals)), 0
    while len(unfinished):  # Rivals leave as they end, so that short ones do not pay for a long one.
        own_lengths = lengths[unfinished]
        end = min(own_lengths.max(), first + _POSITIONS_AT_ONCE, 2 * own_lengths.min())
        if first < lengths[said] < end:
            end = lengths[said]
        positions = np.arange(first, end)[:, None]
        is_word = positions < own_lengths
        at = rivals.offsets[unfinished] + np.where(is_word, positions, 0)
        some, memory = scorer.backend.advance(inputs[at], memory)
        outputs[at[is_word]] = some[is_word]
        if end == lengths[said]:
            memory_of_said = memory[unfinished == said]
        goes_on = own_lengths > end
        unfinished, memory, first = unfinished[goes_on], memory[goes_on], end
    return outputs, memory_of_said
