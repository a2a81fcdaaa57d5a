import gc
import weakref

import numpy as np
import pytest
import torch
from support import DATA, SMALL_LSTM, numbers, shell

from rnnlm.formats.kaldi.components import Component
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet, write_nnet
from rnnlm.model.nnet3.layer_builder import Builder, LayerSettings, nonlinearity
from rnnlm.model.nnet3.layers import input_layer, trivial_output
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.plain_lstm import in_one_buffer
from rnnlm.model.nnet3.training import Training
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.numpy_network import NumpyNetwork

CPU = torch.device("cpu")
CASES = sorted(path.parent for path in DATA.rglob("net.raw"))
SENTENCES = DATA / "layers/sentences.int"
EMBEDDING = DATA / "layers/embedding.mat"


def our_scores(nnet, embedding=EMBEDDING):
    """[2, words] raw scores, by NumPy and by torch."""
    vectors, by_numpy, by_torch = read_matrix(embedding), NumpyNetwork(nnet), Network(nnet, CPU)
    scores = []
    for line in SENTENCES.read_text().splitlines():
        ids = [1, *map(int, line.split()[1:]), 2]
        x = vectors[ids[:-1], None]
        outputs = [by_numpy.advance(x, by_numpy.initial_state(1))[0], by_torch(torch.tensor(x)).numpy()]
        scores.append([(output[:, 0] * vectors[ids[1:]]).sum(1) for output in outputs])
    return np.concatenate(scores, 1)


def assert_kaldi_agrees(nnet, tmp_path):
    write_nnet(tmp_path / "net", nnet)
    output = shell(f"rnnlm-sentence-probs --bos-symbol=1 --eos-symbol=2 {tmp_path}/net {EMBEDDING} {SENTENCES}")
    assert numbers(output, skip=1).std() > 0.02
    np.testing.assert_allclose(our_scores(nnet), [numbers(output, skip=1)] * 2, atol=1e-4, rtol=1e-5)


def built(xconfig):
    return build_network(enumerate(xconfig.splitlines(), 1), "xconfig", np.random.default_rng(0))


@pytest.mark.parametrize("file", ["net.raw", "net.txt"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_scores_equal_kaldis(case, file):
    scores = our_scores(read_nnet(case / file), case / "embedding.mat" if case.name == "modern" else EMBEDDING)
    np.testing.assert_allclose(scores, [numbers((case / "expected.txt").read_text(), skip=1)] * 2, atol=1e-4)


@pytest.mark.parametrize(
    "layers",
    [
        "plain-lstm-layer name=a cell-dim=6\nplain-lstm-layer name=b input=Append(a, IfDefined(a@-2))",
        "relu-layer name=a dim=9 bottleneck-dim=3\naffine-layer name=b dim=8\n"
        "no-op-component name=c input=Sum(b, input)",
        "relu-dropout-layer name=a dim=9 dropout-proportion=0.3\nrenorm-component name=b target-rms=2",
        "tanh-layer name=a dim=8 input=IfDefined(Append(-1, -2))\n"
        "tanh-layer name=b dim=8 input=Append(input, IfDefined(-1))",
        "tanh-layer name=a dim=8\ntanh-layer name=b dim=8 input=Append(0, IfDefined(Sum(a@-1, input@-2)))",
        "tanh-layer name=a dim=8 input=Failover(input@-1, input)\n"
        "sigmoid-layer name=b dim=8 input=Sum(input, IfDefined(-1))",
        "dim-range-component name=a dim=6 dim-offset=1\ndim-range-component name=b dim=3 dim-offset=2",
        'lstmp-layer name=a cell-dim=12 delay=-2 ng-affine-options="max-change=1 bias-mean=1"',
        "fast-lstmp-layer name=a cell-dim=12",
    ],
)
def test_kaldi_scores_networks_that_we_build_as_we_do(kaldi, layers, tmp_path):
    output = "output-layer name=output include-log-softmax=false dim=8 param-stddev=0.5"
    assert_kaldi_agrees(built(f"input name=input dim=8\n{layers}\n{output}"), tmp_path)


def vector(size):
    return np.linspace(-1, 2, size, dtype=np.float32)


RATE = {"LearningRate": 0.1}
MOMENTS = {"Count": 9.0, "StatsMean": vector(4), "StatsVar": vector(4) + 1.5}


@pytest.mark.parametrize(
    "component",
    [
        nonlinearity("LogSoftmax", 8),
        Component("FixedBias", {"Bias": vector(8)}),
        Component(
            "ScaleAndOffset",
            RATE | {"Dim": 8, "Scales": vector(4), "Offsets": vector(4), "UseNaturalGradient": True, "Rank": 2},
        ),
        Component("PerElementOffset", RATE | {"Offsets": vector(4), "Dim": 8, "UseNaturalGradient": True}),
        Component("Normalize", {"InputDim": 8, "BlockDim": 4, "TargetRms": 0.5, "AddLogStddev": False}),
        Component(
            "BatchNorm", {"Dim": 8, "BlockDim": 4, "Epsilon": 0.01, "TargetRms": 2.0, "TestMode": True} | MOMENTS
        ),
        Component(
            "GeneralDropout", {"Dim": 8, "BlockDim": 8, "TimePeriod": 0, "DropoutProportion": 0.3, "TestMode": True}
        ),
    ],
    ids=lambda component: component.kind,
)
def test_components_that_no_layer_makes_agree_with_kaldi(kaldi, component, tmp_path):
    builder = Builder(np.random.default_rng(0))
    source = input_layer(builder, "input", "", LayerSettings({"dim": "8"}))
    trivial_output(builder, "output", builder.apply("a", component, source), LayerSettings({}))
    assert_kaldi_agrees(builder.nnet, tmp_path)


@pytest.mark.parametrize("case", [*CASES, None], ids=lambda case: case.name if case else "plain")
def test_a_state_carries_a_sentence_across_calls(case):
    network = Network(read_nnet(case / "net.raw") if case else built(SMALL_LSTM), CPU)
    x = torch.randn(9, 3, network.graph.dim, generator=torch.Generator().manual_seed(0))
    state, outputs = network.initial_state(3), []
    for part in x.split([1, 1, 4, 1, 2]):
        output, state = network.advance(part, state)
        outputs.append(output)
    torch.testing.assert_close(torch.cat(outputs), network(x), atol=1e-5, rtol=1e-4)


def test_the_plain_lstm_is_torchs_and_runs_on_its_kernel_after_a_round_trip(tmp_path, monkeypatch):
    write_nnet(tmp_path / "net", built("input name=input dim=5\nplain-lstm-layer name=a\noutput name=output"))
    nnet, x = read_nnet(tmp_path / "net"), torch.randn(7, 2, 5)
    reference, weights = (
        torch.nn.LSTM(5, 5, bias=False),
        torch.tensor(nnet.components["a.gates"].fields["LinearParams"]),
    )
    reference.weight_ih_l0.data, reference.weight_hh_l0.data = weights[:, :5].clone(), weights[:, 5:].clone()
    expected, calls, fused = reference(x)[0].detach(), [], torch.lstm
    monkeypatch.setattr(torch, "lstm", lambda *arguments, **named: calls.append(1) or fused(*arguments, **named))
    torch.testing.assert_close(Network(nnet, CPU)(x), expected)
    assert len(calls) == 1
    nnet.components["a.cell"].fields["LearningRateFactor"] = 1.0  # trainable peepholes need the general evaluator
    torch.testing.assert_close(Network(nnet, CPU)(x), expected)
    assert len(calls) == 1


def test_lstm_dropout_never_closes_the_input_and_forget_gates_together():
    operation = Network(read_nnet(DATA / "layers/fast_lstmp_dropout/net.raw"), CPU).operations["a.dropout_mask"]
    mask = operation(torch.zeros(100, 100, 0), Training(torch.Generator().manual_seed(0), CPU))
    np.testing.assert_allclose(mask.mean((0, 1)), 0.8, atol=0.02)
    assert (mask[..., 0] + mask[..., 1]).min() == 1


@pytest.mark.parametrize("is_kaldi_method", [False, True])
def test_the_hand_written_lstm_gives_the_general_evaluators_gradients(is_kaldi_method, monkeypatch):
    limits = "decay-time=5 clipping-threshold=2 zeroing-threshold=1 zeroing-interval=3"
    layer = f"fast-lstmp-layer name=a cell-dim=12 recurrent-projection-dim=3 non-recurrent-projection-dim=2 {limits}"
    nnet = built(f"input name=input dim=5\n{layer}\noutput name=output")

    def results():
        torch.manual_seed(0)
        network, x = Network(nnet, CPU), torch.randn(7, 4, 5, requires_grad=True)
        weights = [weight.requires_grad_() for op in network.operations.values() for weight in op.weights.values()]
        outputs = network(x, Training(torch.Generator(), CPU, calls={} if is_kaldi_method else None))
        return outputs.grad_fn.name(), [outputs, *torch.autograd.grad(outputs, [x, *weights], 5 * torch.randn(7, 4, 5))]

    how, by_hand = results()
    monkeypatch.setattr("rnnlm.model.nnet3.network.find_projected_lstm", lambda graph, loop: None)
    assert "Recurrence" in how != results()[0]
    torch.testing.assert_close(by_hand, results()[1], atol=1e-4, rtol=1e-4)


def test_the_weights_for_cudnn_follow_one_another_in_memory_and_pass_gradients_back():
    weights = [torch.randn(shape, requires_grad=True) for shape in [(8, 3), (8, 2), (8,), (8,)]]
    flat = in_one_buffer(weights)
    torch.testing.assert_close(flat, weights)
    assert [weight.data_ptr() - flat[0].data_ptr() for weight in flat] == [0, 4 * 24, 4 * 40, 4 * 48]
    (2 * flat[1]).sum().backward()
    assert (weights[1].grad == 2).all() and not weights[0].grad.any()


@pytest.mark.parametrize("layer", ["lstm-layer", "lstmp-layer", "fast-lstm-layer", "fast-lstmp-layer"])
def test_a_step_of_kaldis_method_leaves_no_tensor_behind(layer):
    nnet = built(f"input name=input dim=4\n{layer} name=a cell-dim=8\noutput-layer name=output dim=4")
    network = Network(nnet, CPU)

    def step():
        calls = {name: [] for name, component in nnet.components.items() if component.weight_fields}
        x = torch.randn(5, 2, 4, requires_grad=True)
        training = Training(torch.Generator(), CPU, calls=calls)
        training.backward(network(x, training).sum(), [x])
        return [weakref.ref(tensor) for of_component in calls.values() for call in of_component for tensor in call]

    traced = step()
    gc.collect()
    assert traced and not any(reference() is not None for reference in traced)
