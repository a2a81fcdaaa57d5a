import numpy as np
import pytest
from support import DATA

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.text import read_lines
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.model.nnet3.xconfig import build_network

PAIRS = [(path, path.with_name("net.raw")) for path in sorted(DATA.glob("layers/*/xconfig"))]
PAIRS += [(path, path.with_name("0.raw")) for path in sorted(DATA.glob("update/*/xconfig"))]
STATISTICS = ("Count", "OderivCount", "NumDimsSelfRepaired", "NumDimsProcessed")


def build(*layers, dim=8):
    lines = ["input name=input dim=8", *layers, f"output-layer name=output include-log-softmax=false dim={dim}"]
    return build_network(enumerate(lines, 1), "xconfig", np.random.default_rng(0))


def settings_and_shapes(component):
    scalars = {key: value for key, value in component.fields.items() if np.isscalar(value) and key not in STATISTICS}
    return scalars | {key: component.fields[key].size for key in component.weight_fields}


@pytest.mark.parametrize(("xconfig", "expected"), PAIRS, ids=lambda path: path.parent.name)
def test_an_xconfig_expands_to_kaldis_graph(xconfig, expected):
    ours, kaldis = build_network(read_lines(xconfig), xconfig, np.random.default_rng(0)), read_nnet(expected)
    # Kaldi makes a slice that nothing reads in one layer.
    assert ours.nodes == {
        name: node for name, node in kaldis.nodes.items() if name in ours.nodes or node.kind != "dim-range"
    }
    assert ours.components.keys() == kaldis.components.keys()
    for name, component in ours.components.items():
        assert component.kind == kaldis.components[name].kind
        assert settings_and_shapes(component) == pytest.approx(settings_and_shapes(kaldis.components[name]))


def test_initial_values_have_kaldis_spread():
    components = build("fast-lstmp-layer name=a cell-dim=400").components
    gates, output = components["a.W_all"].fields, components["output.affine"].fields
    assert gates["LinearParams"].shape == (1600, 108)  # the default projection is a quarter of the cell
    assert gates["LinearParams"].std() == pytest.approx(108**-0.5, rel=0.02)
    assert gates["BiasParams"].std() == pytest.approx(1, rel=0.1)
    assert components["a.lstm_nonlin"].fields["Params"].std() == pytest.approx(1, rel=0.1)
    assert not output["LinearParams"].any() and not output["BiasParams"].any()


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("relu-renrom-layer name=a dim=4", "line 2: .* did you mean 'relu-renorm-layer'"),
        ("fixed-affine-layer name=a", "line 2: 'fixed-affine-layer' is not a type of layer"),
        ("lstm-layer name=a cell_dim=4", "line 2: .* did you mean 'cell-dim'"),
        ('lstm-layer name=a ng-affine-options="max-chang=1"', "line 2: .* did you mean 'max-change'"),
        ("relu-layer name=a", "line 2: dim is missing"),
        ("relu-layer name=a dim=x", "line 2: dim is 'x'"),
        ("relu-layer name=a dim=4 dim=5", "line 2: 'dim' is given twice"),
        ("relu-layer name=a dim=99999999", "line 2: 99999999 cannot be a dimension"),
        ("relu-layer name=input dim=4", "line 2: the layer needs a name of its own"),
        ("relu-layer name=a dim=4 input=inptu", "line 2: .* did you mean 'input'"),
        ("relu-layer name=a dim=4 input=Append(0, -1)", "put its offsets in IfDefined"),
        ("relu-layer name=a dim=4 input=Append(0, IfDefined(1))", "reads offset 1"),
        ("relu-layer name=a dim=4 input=Append(0", "line 2: the descriptor"),
        ("relu-layer name=a dim=4 input=Sum(0, Const(1, 3))", r"line 2: .* dimensions \[8, 3\]"),
        ("relu-layer name=a dim=4 input=Scale(2, IfDefined(-1))", "line 2: Kaldi cannot load"),
        ("relu-layer name=a dim=4 input=Sum(input, Scale(2, input))", "line 2: Kaldi cannot load"),
        ("relu-layer name=a dim=4 input=" + "IfDefined(" * 999 + "0" + ")" * 999, "nested more than"),
        ("relu-layer name=a dim=4 input=Failover(-1, Const(1, 8))", "line 2: Kaldi cannot load"),
        ("fast-lstm-layer name=a input=IfDefined(-1)", "recurs with no beginning"),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_layer_is_refused(layer, message):
    with pytest.raises(RnnlmError, match=message):
        build(layer)


def test_input_and_output_must_agree():
    with pytest.raises(RnnlmError, match="dimension 8 and the output 9"):
        build(dim=9)


@pytest.mark.parametrize(
    ("delays", "is_risky"), [([3], True), ([1, 4], True), ([1, 3], False), ([1, 2, 3, 4, 5], False)]
)
def test_delays_that_kaldi_would_score_wrongly_get_a_warning(delays, is_risky, caplog):
    build(f"relu-layer name=a dim=4 input=Append(0, {', '.join(f'IfDefined(-{delay})' for delay in delays)})")
    assert ("silently read as zeros" in caplog.text) == is_risky


def test_so_does_a_long_delay_of_a_layer_that_is_defined_before_the_sentence(caplog):
    build("relu-layer name=a dim=4 input=IfDefined(-1)", "relu-layer name=b dim=4 input=Append(input, IfDefined(-2))")
    assert "silently read as zeros" in caplog.text
