"""The two graphs that sherpa-onnx takes: one for whole sentences, and one for a step."""

from dataclasses import dataclass

import numpy as np
import onnx

from rnnlm.arrays import Floats, Ints
from rnnlm.export.onnx.graph import FLOAT, INT64, OnnxGraph, declared
from rnnlm.export.onnx.network import OnnxNetwork, tables_by_id
from rnnlm.model.expressions import Expression, Op, affine, appended, applied, columns, constant
from rnnlm.model.state_machine import StateMachine
from rnnlm.text.token_table import TokenTable
from rnnlm.text.tokenizer import Tokenizer

_IMPOSSIBLE = -1e4  # as a score. Minus infinity would become NaN where a decoder multiplies it by zero.


@dataclass(frozen=True)
class ExportedIds:
    """How the ids of `tokens.txt` stand to the model's own. Ids from `size` on are for symbols that it lacks."""

    table: TokenTable
    size: int
    read_as: Ints  # for each exported id, the model's id that is read
    scored_as: Ints  # and the one that is scored, or 0 for none. Every other id of the model is here once.
    start: int
    end: int


def exported_ids(tokenizer: Tokenizer, num_words: int) -> ExportedIds:
    vocabulary, table = tokenizer.vocabulary, tokenizer.table
    bos, eos = vocabulary.special.bos, vocabulary.special.eos
    if table is None:
        own = np.arange(num_words)
        return ExportedIds(TokenTable(vocabulary.words[:num_words]), num_words, own, own, start=bos, end=eos)

    listed = table.model_ids(vocabulary)
    # Our scores are normalised over all the model's ids, so those that the table lacks are scored too.
    read_as = np.concatenate([listed, np.setdiff1d(np.arange(1, num_words), listed)])
    scored_as = np.zeros_like(read_as)
    ids, firsts = np.unique(read_as, return_index=True)  # Two tokens may spell one symbol.
    scored_as[firsts] = ids
    start, end = table.start_id, read_as.tolist().index(eos)
    if start is None:
        start = read_as.tolist().index(bos)
    read_as[start] = bos  # <sos/eos> is read as <s>, but scored as </s>.
    return ExportedIds(table, table.size, read_as, scored_as, start, end)


class OnnxModels:
    def __init__(self, machine: StateMachine, vectors: Floats, ids: ExportedIds, int8: bool) -> None:
        self._machine, self._ids, self._int8 = machine, ids, int8
        self._tables = tables_by_id(machine, vectors[ids.read_as])
        bias = np.where(ids.scored_as == 0, _IMPOSSIBLE, 0).astype(np.float32)
        self._scores = applied(Op.LOG_SOFTMAX, affine(machine.output, vectors[ids.scored_as].T, bias))
        # sherpa-onnx carries two tensors of one shape, and each gets half of the state.
        self.hidden_size = max(1, (machine.state_dim + 1) // 2)

    def offline(self) -> onnx.GraphProto:
        """x [N, L] and x_lens [N] -> nll [N], the negative log-probability of each sentence with its end."""
        graph = OnnxGraph(self._int8)
        by_position = graph.add("Transpose", "x")
        inputs = graph.add("Pad", by_position, graph.ints([1, 0, 0, 0]), graph.ints(self._ids.start))  # [L + 1, N]
        network = OnnxNetwork(graph, self._tables, inputs)
        network.start_sentences(self._machine)
        nll = self._sentence_costs(graph, network.name(self._scores), by_position)
        return graph.finished(
            [declared("x", INT64, "N", "L"), declared("x_lens", INT64, "N")], [graph.output(nll, "nll", "N")]
        )

    def _sentence_costs(self, graph: OnnxGraph, scores: str, ids: str) -> str:
        """[L + 1, N, V] scores and the [L, N] padded ids -> [N]."""
        padded = graph.add("Pad", ids, graph.ints([0, 0, 1, 0]))  # with room for the end of the longest sentence
        length = graph.add("Gather", graph.add("Shape", padded), graph.ints(0))
        positions = graph.add("Unsqueeze", graph.add("Range", graph.ints(0), length, graph.ints(1)), graph.ints([1]))
        is_unit, is_padding = graph.add("Less", positions, "x_lens"), graph.add("Greater", positions, "x_lens")
        targets = graph.add("Where", is_unit, padded, graph.ints(self._ids.end))

        last_axis = graph.ints([2])
        of_targets = graph.add("GatherElements", scores, graph.add("Unsqueeze", targets, last_axis), axis=2)
        counted = graph.add("Where", is_padding, graph.floats(0), graph.add("Squeeze", of_targets, last_axis))
        return graph.add("Neg", graph.add("ReduceSum", counted, graph.ints([0]), keepdims=0))

    def streaming(self) -> onnx.GraphProto:
        """x [N, 1] and two halves [1, N, H] of a state -> log_softmax [N, V] of the next id, and the next state."""
        graph, hidden = OnnxGraph(self._int8), self.hidden_size
        network = OnnxNetwork(graph, self._tables, graph.add("Transpose", "x"))
        state, start = appended([network.add_input("h0", hidden), network.add_input("c0", hidden)]), 0
        for memory in self._machine.memories:
            network.set_past(memory, columns(state, start, memory.past.dim))
            start += memory.past.dim

        scores = network.name(columns(self._scores, 0, self._ids.size))
        halves = [network.name(half) for half in self._next_state()]
        shape = (1, "N", hidden)
        outputs = [
            graph.output(graph.add("Squeeze", scores, graph.ints([0])), "log_softmax", "N", self._ids.size),
            graph.output(halves[0], "next_h0", *shape),
            graph.output(halves[1], "next_c0", *shape),
        ]
        inputs = [declared("x", INT64, "N", 1), declared("h0", FLOAT, *shape), declared("c0", FLOAT, *shape)]
        return graph.finished(inputs, outputs)

    def _next_state(self) -> list[Expression]:
        parts = [memory.present for memory in self._machine.memories]
        padding = 2 * self.hidden_size - self._machine.state_dim
        if padding:
            parts.append(constant(0, padding))
        return [columns(appended(parts), start, self.hidden_size) for start in (0, self.hidden_size)]
