"""`export-onnx`, checked against Kaldi's scores and in real sherpa-onnx."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from support import DATA, ROOT, contents, copy, numbers, refusal, rnnlm, shell

from rnnlm import load
from rnnlm.errors import RnnlmError
from rnnlm.export.onnx.exporting import OnnxDir, OnnxExporter, export_onnx
from rnnlm.export.onnx.models import OnnxModels
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.symbols import Vocabulary
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.storage import Model
from rnnlm.options.presets import PRESETS
from rnnlm.text.storage import unit_vocabulary
from rnnlm.text.token_table import TokenTable
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.units import Units

RECIPE = ROOT / "egs/sherpa-onnx"
EXAMPLE = RECIPE / "example"


def nll(folder, sentences, width=None):
    x = np.zeros((len(sentences), width or max(map(len, sentences), default=0)), np.int64)
    for row, sentence in zip(x, sentences):
        row[: len(sentence)] = sentence
    feed = {"x": x, "x_lens": np.array(list(map(len, sentences)), np.int64)}
    return onnxruntime.InferenceSession(folder / "lm.onnx").run(None, feed)[0]


def streamed(folder, ids):
    """[ids + 1, V] the scores of every next id, fed as sherpa-onnx feeds them."""
    session = onnxruntime.InferenceSession(folder / "lm-streaming.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    h = c = np.zeros((int(metadata["num_layers"]), 1, int(metadata["hidden_size"])), np.float32)
    rows = []
    for index in [int(metadata["sos_id"]), *ids]:
        scores, h, c = session.run(None, {"x": np.array([[index]]), "h0": h, "c0": c})
        rows.append(scores[0])
    return np.array(rows)


def words(size):
    return Tokenizer(Vocabulary(["<eps>", "<s>", "</s>", "<brk>", *(f"w{index}" for index in range(4, size))]), None)


def random_model(lines, size):
    rng = np.random.default_rng(0)
    nnet = build_network(enumerate(lines, 1), "xconfig", rng)
    return Model(nnet, rng.standard_normal((size, nnet.nodes["input"].dim), np.float32) / 2, None)


def small_preset(name, size):
    preset = PRESETS[name].with_dim(9)
    return random_model(replace(preset, cell_dim=11, hidden_dim=min(7, preset.hidden_dim)).xconfig(), size)


def difference(model, tokenizer, folder, int8=False):
    exporter = OnnxExporter(model, tokenizer, int8)
    exporter.write(folder)
    for name in ("lm.onnx", "lm-streaming.onnx"):
        onnx.checker.check_model(folder / name, full_check=True)
    assert nll(folder, []).shape == (0,)
    return exporter.score_difference(folder)


@pytest.mark.parametrize("case", sorted(DATA.glob("layers/*/net.raw")), ids=lambda path: path.parent.name)
def test_each_of_kaldis_layers_exports(case, tmp_path):
    vectors = read_matrix(DATA / "layers/embedding.mat")
    assert difference(Model(read_nnet(case), vectors, None), words(len(vectors)), tmp_path) < 1e-5


@pytest.mark.parametrize("size", [40, 1100], ids=["products looked up", "products computed"])
@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_exports(name, size, tmp_path):
    assert difference(small_preset(name, size), words(size), tmp_path) < 1e-5


@pytest.mark.parametrize(
    "layers",
    [
        "relu-renorm-layer name=a dim=9 add-log-stddev=true",  # no state at all
        "tanh-layer name=a dim=7 input=Failover(input@-2, input)",
        "plain-lstm-layer name=a cell-dim=3\ntanh-layer name=b dim=5 input=Append(a, IfDefined(a@-3), Const(2, 1))",
    ],
)
def test_a_state_of_any_size_fits_sherpas_two_tensors(layers, tmp_path):
    output = "output-layer name=output dim=5 param-stddev=0.5"
    model = random_model(["input name=input dim=5", *layers.splitlines(), output], 1100)
    assert difference(model, words(1100), tmp_path) < 1e-5


@pytest.mark.parametrize(
    "symbols", ["<blk> <sos/eos> <unk>", "<blk> <unk>", "<pad> <s> </s> <unk>", "<blank> </s> <sos/eos> <pad>"]
)
def test_the_ids_are_the_tables_whatever_symbols_it_has(symbols, tmp_path):
    table = TokenTable([*symbols.split(), "▁A", "B", "C", "#0"])
    tokenizer = Tokenizer(unit_vocabulary(table.units()), table.unknown, units=Units(table.units(), table))
    assert difference(small_preset("tiny", len(tokenizer.vocabulary)), tokenizer, tmp_path) < 1e-5
    assert (tmp_path / "tokens.txt").read_text().split()[::2] == table.tokens
    probabilities = np.exp(streamed(tmp_path, [table.tokens.index("B")]))
    assert probabilities.shape == (2, len(table.tokens) - 1)
    assert not probabilities[:, 0].any() and (probabilities.sum(1) < 1).all()


def test_a_model_of_kaldis_gives_kaldis_scores_in_any_batch(golden, tmp_path):
    case = golden / "tdnn_lstm"
    rnnlm("export-onnx", case / "exp", tmp_path)
    ids = {word: int(index) for word, index in map(str.split, (tmp_path / "tokens.txt").read_text().splitlines())}
    lines = (case / "sentences.txt").read_text().splitlines()
    sentences = [[ids.get(word, ids["<unk>"]) for word in line.split()] for line in lines]
    expected = [numbers(line) for line in (case / "expected/norm.txt").read_text().splitlines()]
    np.testing.assert_allclose(nll(tmp_path, sentences, width=200), [-one.sum() for one in expected], rtol=1e-5)
    targets = [*sentences[0], ids["</s>"]]
    np.testing.assert_allclose(streamed(tmp_path, sentences[0])[range(len(targets)), targets], expected[0], atol=1e-4)
    np.testing.assert_allclose(nll(tmp_path, [[], []]), [-streamed(tmp_path, [])[0, ids["</s>"]]] * 2, atol=1e-5)


def test_8_bit_weights_are_far_smaller_and_nearly_as_exact(golden, tmp_path):
    model = golden / "tdnn_lstm/exp"
    exact, small = (
        json.loads(rnnlm("export-onnx", "--json", *flag, model, tmp_path)) for flag in ([], ["--int8", "true"])
    )
    assert small["size_in_bytes"] < exact["size_in_bytes"] / 2.5
    assert exact["score_difference"] < 1e-5 < small["score_difference"] < 0.1
    assert nll(tmp_path, [[], []]).shape == (2,) and nll(tmp_path, []).shape == (0,)


@pytest.mark.parametrize("form", ["offline", "streaming"])
def test_an_export_that_scores_wrongly_changes_nothing(form, golden, tmp_path, monkeypatch):
    export_onnx(golden / "lstm_words/exp", OnnxDir(tmp_path), int8=False)
    before, right = contents(tmp_path), getattr(OnnxModels, form)

    def with_one_table_wrong(models):
        graph = right(models)
        largest = max(graph.initializer, key=lambda tensor: tensor.ByteSize())
        largest.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(largest) * 1.1, largest.name))
        return graph

    monkeypatch.setattr(OnnxModels, form, with_one_table_wrong)
    with pytest.raises(RnnlmError, match="scores differ"):
        export_onnx(golden / "tdnn_lstm/exp", OnnxDir(tmp_path), int8=False)
    assert contents(tmp_path) == before


@pytest.fixture(scope="module")
def toy_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy") / "lm"
    rnnlm("prepare", "--tokens", EXAMPLE / "offline/tokens.txt", EXAMPLE / "text.txt", directory)
    rnnlm("train", directory)
    return directory


def test_the_default_preset_learns_a_few_sentences(toy_model):
    lm = load(toy_model)
    assert lm.score("BUY THE FLOUR TODAY") > lm.score("BUY THE FLOWER TODAY") + 2
    assert lm.score("PICK THE FLOWER TODAY") > lm.score("PICK THE FLOUR TODAY") + 2


@pytest.mark.parametrize("flags", [[], ["--int8", "true"]], ids=["float", "int8"])
@pytest.mark.parametrize("kind", ["offline", "streaming"])
def test_sherpa_onnx_turns_a_homophone_the_right_way(kind, flags, toy_model, tmp_path):
    rnnlm("export-onnx", *flags, toy_model, tmp_path)
    decode = f"{sys.executable} {RECIPE}/decode.py --streaming {str(kind == 'streaming').lower()}"
    lines = shell(f"{decode} {kind} {tmp_path} buy.wav pick.wav silence.wav", cwd=EXAMPLE).splitlines()
    heard = [line.partition(":")[2].strip() for line in lines if line.startswith(" ")]
    assert heard == ["BUY THE FLOWER TODAY", "BUY THE FLOUR TODAY", *["PICK THE FLOWER TODAY"] * 2, "", ""]


def test_the_recipe_exports_what_the_api_scores(toy_model, tmp_path):
    directory = copy(toy_model, tmp_path / "lm")
    assert "with the LM:    BUY THE FLOUR TODAY" in shell(f"{RECIPE}/run.sh --stage 3 --dir {directory}")
    (total,) = nll(directory / "onnx", [[4, 7, 9, 10]])  # by the toy's tokens.txt
    assert -total == pytest.approx(load(directory).score("PICK SOME FLOUR"), abs=1e-4)


def test_only_files_of_an_earlier_export_are_replaced(toy_model, golden, tmp_path):
    other, recognizer = golden / "lstm_words/exp", copy(EXAMPLE / "offline", tmp_path / "recognizer")
    table = (recognizer / "tokens.txt").read_bytes().replace(b"\n", b"\r\n")
    (recognizer / "tokens.txt").write_bytes(table)
    for _ in range(2):
        rnnlm("export-onnx", toy_model, recognizer)
    assert "this table is not the model's" in refusal("export-onnx", other, recognizer)
    assert (recognizer / "tokens.txt").read_bytes() == table
    for content in (b"my notes", (recognizer / "joiner.onnx").read_bytes()):
        (recognizer / "lm.onnx").write_bytes(content)
        assert "did not write it" in refusal("export-onnx", toy_model, recognizer)
    assert "not a folder" in refusal("export-onnx", toy_model, recognizer / "lm.onnx")
    assert "would overwrite an input" in refusal("export-onnx", toy_model, toy_model / "config")

    for model in (toy_model, other):
        rnnlm("export-onnx", model, tmp_path / "out")
    assert (tmp_path / "out/tokens.txt").read_text() == (other / "config/words.txt").read_text()


def test_a_backward_model_is_refused(golden, tmp_path):
    model = copy(golden / "lstm_words/exp", tmp_path / "exp")
    (model / "config/text.conf").write_text("reverse=true\n")
    assert "reads backwards" in refusal("export-onnx", model, tmp_path / "out")
