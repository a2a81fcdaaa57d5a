"""Whatever an xconfig or a network file holds, the result is our own error or a network that scores."""

import re
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import DATA

from rnnlm.errors import RnnlmError
from rnnlm.export.onnx.exporting import OnnxExporter
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.symbols import Vocabulary
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.numpy_network import NumpyNetwork
from rnnlm.model.storage import Model
from rnnlm.text.tokenizer import Tokenizer

# Each gives 4 values, so that any two can be summed.
LAYERS = [
    "relu-renorm-layer dim=4",
    "relu-renorm-layer dim=4 add-log-stddev=true bias-mean=2",
    "relu-batchnorm-dropout-layer dim=4",
    "tanh-layer dim=4 bottleneck-dim=2",
    "sigmoid-layer dim=4",
    "dim-range-component dim=4",
    "plain-lstm-layer cell-dim=4",
    "lstm-layer cell-dim=4 delay=-2",
    "fast-lstm-layer cell-dim=4 decay-time=5",
    "lstmp-layer cell-dim=8 dropout-proportion=0.2",
    "fast-lstmp-layer cell-dim=8",
    "fast-lstmp-batchnorm-layer cell-dim=8 dropout-proportion=0.2",
]
TERMS = [
    "{a}",
    "IfDefined({a}@-{delay})",
    "Scale(0.5, {a})",
    "Sum({a}, IfDefined({b}@-{delay}))",
    "IfDefined(Sum({a}@-1, {b}@-{delay}))",
    "Failover({a}@-{delay}, {b})",
    "Const(0.5, 4)",
]
ODD_TEXTS = [
    "",
    "0",
    "-1",
    "1",
    "3",
    "0.5",
    "1e-40",
    "1e30",
    "nan",
    "-inf",
    "99999999",
    "T",
    "x",
    "(",
    ")",
    ",",
    '"',
    "é",
]


@st.composite
def xconfigs(draw):
    lines, names = ["input name=input dim=4"], ["input"]

    def term():
        a, b = draw(st.sampled_from(names[::-1])), draw(st.sampled_from(names))
        return draw(st.sampled_from(TERMS)).format(a=a, b=b, delay=draw(st.integers(1, 3)))

    for number in range(draw(st.integers(1, 3))):
        terms = [term() for _ in range(draw(st.integers(1, 3)))]
        lines.append(f"{draw(st.sampled_from(LAYERS))} name=layer{number} input=Append({', '.join(terms)})")
        names.append(f"layer{number}")
    return "\n".join([*lines, f"output name=output input=Sum({names[-1]}, {term()})"])


def built(xconfig):
    return build_network(enumerate(xconfig.splitlines(), 1), "xconfig", np.random.default_rng(0), warn=False)


def outputs(nnet):
    """By NumPy for whole sentences, by NumPy a position at a time, and by torch."""
    network = NumpyNetwork(nnet)
    x = np.random.default_rng(0).standard_normal((6, 2, network.dim), np.float32)
    state, stepped = network.initial_state(2), []
    for position in x:
        output, state = network.advance(position[None], state)
        stepped.append(output[0])
    by_torch = Network(nnet, torch.device("cpu"))(torch.tensor(x)).numpy()
    return network.advance(x, network.initial_state(2))[0], np.array(stepped), by_torch


@settings(max_examples=40)
@given(xconfigs())
def test_numpy_torch_and_onnx_agree_on_any_network(tmp_path_factory, xconfig):
    try:
        nnet = built(xconfig)
    except RnnlmError:
        assume(False)
    whole, stepped, by_torch = outputs(nnet)
    np.testing.assert_allclose([whole, stepped], [by_torch] * 2, atol=1e-4)
    model = Model(nnet, np.random.default_rng(0).standard_normal((7, 4), np.float32), None)
    folder, tokenizer = (
        tmp_path_factory.mktemp("onnx"),
        Tokenizer(Vocabulary(["<eps>", "<s>", "</s>", "<brk>", "a", "b", "c"]), None),
    )
    exporter = OnnxExporter(model, tokenizer, int8=False)
    exporter.write(folder)
    assert exporter.score_difference(folder) < 1e-4


def with_one_match_replaced(text, pattern, which, replacement):
    matches = list(re.finditer(pattern, text))
    match = matches[which % len(matches)]
    return text[: match.start()] + replacement + text[match.end() :]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of NumPy, on weights that overflow
@given(xconfigs(), st.integers(0, 10**6), st.sampled_from(ODD_TEXTS))
def test_a_garbled_xconfig_gives_a_network_or_our_error(xconfig, which, replacement):
    with suppress(RnnlmError):
        nnet = built(with_one_match_replaced(xconfig, r"-?[\d.]+|[a-zA-Z]\w*|\W", which, replacement))
        assert len({output.shape for output in outputs(nnet)}) == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(sorted(DATA.rglob("net.txt"))), st.integers(0, 10**6), st.sampled_from(ODD_TEXTS))
def test_a_network_with_a_damaged_size_or_setting_scores_or_gives_our_error(tmp_path_factory, source, which, value):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    settings_and_names = r"(?<=> )[-\w.]+|(?<==)[\w.]+|(?<=, )[-\w.]+"
    path.write_text(with_one_match_replaced(source.read_text(), settings_and_names, which, value), "utf-8")
    with suppress(RnnlmError):
        assert len({output.shape for output in outputs(read_nnet(path))}) == 1
