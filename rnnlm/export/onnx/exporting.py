"""`rnnlm export-onnx`: a model in the two forms that sherpa-onnx loads."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError
from rnnlm.export.exporter import probe_sentences, write_checked
from rnnlm.export.onnx.graph import PRODUCER, as_model
from rnnlm.export.onnx.models import OnnxModels, exported_ids
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.output import check_output_folder, check_outputs
from rnnlm.model.final_model import load_final_model, model_files
from rnnlm.model.nnet3.compiler import compile_network
from rnnlm.model.storage import Model
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.text.splits import Split
from rnnlm.text.token_table import read_token_table
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.owned_folder import OwnedFolder, checksum

# In nats, for each unit of a sentence.
_TOLERANCE, _INT8_TOLERANCE = 1e-4, 0.3
_MAX_VECTOR_BYTES = 1_900_000_000  # A file holds 2 GiB, of which this leaves some for the network.


class OnnxDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offline = path / "lm.onnx"
        self.streaming = path / "lm-streaming.onnx"
        self.tokens = path / "tokens.txt"

    def files(self) -> list[Path]:
        return [self.tokens, self.streaming, self.offline]


@dataclass(frozen=True)
class OnnxSummary:
    size_in_bytes: int
    num_ids: int
    has_recognisers_ids: bool
    score_difference: float  # from our own scores, for each unit of the sentence where it is largest


def _metadata_of_export(path: Path) -> dict[str, str] | None:
    try:
        model = onnx.load(path, load_external_data=False)
    except (DecodeError, OSError):
        return None
    return {entry.key: entry.value for entry in model.metadata_props} if model.producer_name == PRODUCER else None


def _older_export(target: OnnxDir) -> list[Path]:
    found = {path: _metadata_of_export(path) for path in (target.streaming, target.offline)}
    files = [path for path, metadata in found.items() if metadata is not None]
    written_tokens = (found[target.offline] or {}).get("tokens_sha256")
    if target.tokens.is_file() and checksum(target.tokens) == written_tokens:
        files.append(target.tokens)
    return files


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The check is too small to gain from more.
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])


class OnnxExporter:
    def __init__(self, model: Model, tokenizer: Tokenizer, int8: bool) -> None:
        self.tolerance = _INT8_TOLERANCE if int8 else _TOLERANCE
        self.ids = exported_ids(tokenizer, model.num_words)
        self._scorer = Scorer(model, tokenizer.vocabulary.special)
        bytes_per_weight = 1 if int8 else 4
        if 2 * self._scorer.vectors.size * bytes_per_weight > _MAX_VECTOR_BYTES:  # They are read, and they score.
            raise RnnlmError("the word vectors do not fit the 2 GB of an ONNX file; use fewer words, or --int8 true.")
        self._models = OnnxModels(compile_network(model.nnet), self._scorer.vectors, self.ids, int8)

    def write(self, folder: Path) -> None:
        out, models = OnnxDir(folder), self._models
        metadata = {"sos_id": str(self.ids.start), "vocab_size": str(self.ids.size)}
        if self.ids.end < self.ids.size:
            metadata["eos_id"] = str(self.ids.end)
        state_shape = {"num_layers": "1", "hidden_size": str(models.hidden_size)}
        onnx.save(as_model(models.streaming(), metadata | state_shape), out.streaming)
        write_lines(out.tokens, self.ids.table.lines())
        onnx.save(as_model(models.offline(), metadata), out.offline)

    def score_difference(self, folder: Path) -> float:
        out, ids = OnnxDir(folder), self.ids
        ordinary = [index for index in range(ids.size) if ids.scored_as[index] and index not in (ids.start, ids.end)]
        sentences = probe_sentences(ordinary)
        text = Split.of([ids.read_as[sentence].tolist() for sentence in sentences], self._scorer.special.eos)
        expected = np.split(self._scorer.score(text, normalize=True).normalized, text.offsets[1:-1])

        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        x = np.zeros((len(sentences), lengths.max()), np.int64)
        for row, sentence in zip(x, sentences):
            row[: len(sentence)] = sentence
        (nll,) = _session(out.offline).run(None, {"x": x, "x_lens": lengths})
        differences = [abs(total + scores.sum(dtype=float)) / len(scores) for total, scores in zip(nll, expected)]
        for streamed, scores, length in zip(self._streamed_scores(out.streaming, x), expected, lengths):
            if length:  # The end of a sentence is not streamed.
                differences.append(np.abs(streamed[:length] - scores[:length]).mean())
        return float(np.max(differences))

    def _streamed_scores(self, path: Path, x: Ints) -> Floats:
        """[N, L] ids -> [N, L] their scores."""
        session, scores = _session(path), []
        h = c = np.zeros((1, len(x), self._models.hidden_size), np.float32)
        previous = np.full(len(x), self.ids.start, np.int64)
        for ids in x.T:
            log_softmax, h, c = session.run(None, {"x": previous[:, None].copy(), "h0": h, "c0": c})
            scores.append(log_softmax[np.arange(len(x)), ids])
            previous = ids
        return np.stack(scores, 1)


def export_onnx(source: Path, target: OnnxDir, int8: bool) -> OnnxSummary:
    check_output_folder(target.path, "the export's three files")
    check_outputs(target.files(), model_files(source))
    model, tokenizer = load_final_model(source)
    if tokenizer.reverse:
        raise RnnlmError(f"{source}: this model reads backwards, which a stream cannot; train one without --reverse.")
    folder = OwnedFolder(target.path, "ONNX", target.offline, partial(_older_export, target))
    folder.check_room([target.streaming, target.offline])
    exporter = OnnxExporter(model, tokenizer, int8)
    has_users_table = target.tokens.is_file() and target.tokens not in folder.our_files()  # the recogniser's own
    if has_users_table and read_token_table(target.tokens) != exporter.ids.table:
        raise RnnlmError(
            f"{target.tokens}: this table is not the model's, so it is kept; "
            "choose another OUT_DIR, or prepare a model with this file as --tokens."
        )
    with folder.replacing() as new:
        difference = write_checked(exporter, new)
        if has_users_table:
            OnnxDir(new).tokens.unlink()
    size = sum(path.stat().st_size for path in target.files())
    return OnnxSummary(size, exporter.ids.size, tokenizer.table is not None, difference)
