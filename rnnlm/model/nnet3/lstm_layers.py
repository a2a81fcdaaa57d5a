"""The xconfig's LSTM layers: Kaldi's four, and the plain one that runs on PyTorch's fused kernel."""

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.components import Component
from rnnlm.model.nnet3.layer_builder import Builder, LayerSettings, batch_norm, dropout, nonlinearity


def plain_lstm_layer(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    """Kaldi's cell with its peepholes frozen at zero, which makes it the LSTM of `torch.nn.LSTM`."""
    cell_dim = settings.dim("cell-dim", builder.dim(source))
    input_dim = builder.dim(source) + cell_dim
    # The spread of PyTorch's own initial values.
    defaults = f"max-change=1.5 bias-stddev=0 param-stddev={(3 * cell_dim) ** -0.5}"
    affine_settings = settings.component("ng-affine-options", "", ["learning-rate-factor"], defaults)
    gates = builder.affine(input_dim, 4 * cell_dim, affine_settings)
    cell = builder.lstm_nonlinearity(cell_dim, LayerSettings({}, "param-stddev=0 learning-rate-factor=0"))
    builder.apply(f"{name}.gates", gates, f"Append({source}, IfDefined(Offset({name}.m, -1)))")
    builder.apply(f"{name}.cell", cell, f"Append({name}.gates, IfDefined(Offset({name}.c, -1)))")
    builder.slice(f"{name}.c", f"{name}.cell", 0, cell_dim)
    return builder.slice(f"{name}.m", f"{name}.cell", cell_dim, cell_dim)


class _KaldiLstmSettings:
    """The settings that all of Kaldi's LSTM layers share."""

    def __init__(self, builder: Builder, name: str, source: str, settings: LayerSettings, projected: bool) -> None:
        self.name = name
        self.cell_dim = settings.dim("cell-dim", None if projected else builder.dim(source))
        self.recurrent_dim = self.output_dim = self.cell_dim
        self.dropout = settings.get("dropout-proportion", -1.0) if projected else -1.0
        self.has_dropout = self.dropout >= 0  # Kaldi makes the components even for a proportion of 0.
        if projected:
            self.recurrent_dim = settings.dim("recurrent-projection-dim", max(1, self.cell_dim // 4))
            self.output_dim = self.recurrent_dim + settings.dim("non-recurrent-projection-dim", self.recurrent_dim)
            if self.output_dim > self.cell_dim:
                raise RnnlmError("the two projections are together wider than the cell; raise cell-dim.")
        self.gate_input_dim = builder.dim(source) + self.recurrent_dim
        self.delay = settings.get("delay", -1)
        decay_time = settings.get("decay-time", -1.0)
        if self.delay >= 0 or 0 <= decay_time <= -self.delay:
            raise RnnlmError("the recurrence is impossible; make delay negative, and decay-time longer than it or -1.")
        self._truncation = {
            "Scale": 1.0 if decay_time < 0 else 1 + self.delay / decay_time,
            "ClippingThreshold": settings.get("clipping-threshold", 30.0),
            "ZeroingThreshold": settings.get("zeroing-threshold", 15.0),
            "ZeroingInterval": settings.get("zeroing-interval", 20),
            "RecurrenceInterval": -self.delay,
        }

    def past(self, part: str) -> str:
        """The descriptor that reads one of the layer's own nodes back in."""
        return f"IfDefined(Offset({self.name}.{part}, {self.delay}))"

    def truncation(self, dim: int) -> Component:
        counts = ("NumElementsClipped", "NumElementsZeroed", "NumElementsProcessed", "NumZeroingBoundaries")
        return Component("BackpropTruncation", {"Dim": dim} | self._truncation | dict.fromkeys(counts, 0.0))


def fast_lstm_layer(builder: Builder, name: str, source: str, settings: LayerSettings, *, projected: bool) -> str:
    """One affine for all the gates, and one component for the cell."""
    lstm = _KaldiLstmSettings(builder, name, source, settings, projected)
    cell_dim = lstm.cell_dim
    fed_back = "r" if projected else "m"
    affine_settings = settings.component("ng-affine-options", "max-change=1.5")
    cell_settings = settings.component("lstm-nonlinearity-options", "max-change=0.75")

    affine = builder.affine(lstm.gate_input_dim, 4 * cell_dim, affine_settings)
    gates = builder.apply(f"{name}.W_all", affine, f"Append({source}, {lstm.past(f'{fed_back}_trunc')})")
    cell_inputs = [gates, lstm.past("c_trunc")]
    if lstm.has_dropout:
        mask = Component("DropoutMask", {"OutputDim": 3, "DropoutProportion": lstm.dropout, "TestMode": False})
        cell_inputs.append(builder.apply(f"{name}.dropout_mask", mask, f"{name}.dropout_mask"))
    nonlinear = builder.lstm_nonlinearity(cell_dim, cell_settings, dropout=lstm.has_dropout)
    carried = cell = builder.apply(f"{name}.lstm_nonlin", nonlinear, f"Append({', '.join(cell_inputs)})")
    output = builder.slice(f"{name}.m", cell, cell_dim, cell_dim)
    if projected:
        projection = builder.affine(cell_dim, lstm.output_dim, affine_settings)
        output = builder.apply(f"{name}.rp", projection, output, f"{name}.W_rp")
        c, r = builder.slice(f"{name}.c", cell, 0, cell_dim), builder.slice(f"{name}.r", output, 0, lstm.recurrent_dim)
        carried = f"Append({c}, {r})"
    truncated = builder.apply(f"{name}.c{fed_back}_trunc", lstm.truncation(cell_dim + lstm.recurrent_dim), carried)
    builder.slice(f"{name}.c_trunc", truncated, 0, cell_dim)
    builder.slice(f"{name}.{fed_back}_trunc", truncated, cell_dim, lstm.recurrent_dim)
    return output


def lstm_layer(builder: Builder, name: str, source: str, settings: LayerSettings, *, projected: bool) -> str:
    """The same cell, with a component for each of its operations."""
    lstm = _KaldiLstmSettings(builder, name, source, settings, projected)
    cell_dim = lstm.cell_dim
    affine_settings = settings.component("ng-affine-options", "max-change=0.75")
    scale_settings = settings.component("ng-per-element-scale-options", "max-change=0.75")
    repair = settings.get("self-repair-scale-nonlinearity", 1e-5)
    per_frame = settings.get("dropout-per-frame", False) if projected else False
    gate_dropout = dropout(cell_dim, lstm.dropout, per_frame)
    product = Component("ElementwiseProduct", {"InputDim": 2 * cell_dim, "OutputDim": cell_dim})

    def add(node: str, component_name: str, component: Component, reads: str) -> str:
        return builder.apply(f"{name}.{node}", component, reads, f"{name}.{component_name}")

    def gate_affine(node: str, component_name: str) -> str:
        affine = builder.affine(lstm.gate_input_dim, cell_dim, affine_settings)
        return add(node, component_name, affine, f"Append({source}, {lstm.past('r_t')})")

    def gate(letter: str, peeps_at: str) -> str:
        affine = gate_affine(f"{letter}1_t", f"W_{letter}.xr")
        peephole = add(f"{letter}2_t", f"w_{letter}.c", builder.per_element_scale(cell_dim, scale_settings), peeps_at)
        sigmoid, total = nonlinearity("Sigmoid", cell_dim, repair), f"Sum({affine}, {peephole})"
        if not lstm.has_dropout:
            return add(f"{letter}_t", letter, sigmoid, total)
        opened = add(f"{letter}_t_predrop", letter, sigmoid, total)
        return add(f"{letter}_t", "dropout", gate_dropout, opened)

    i, f, o = gate("i", lstm.past("c_t")), gate("f", lstm.past("c_t")), gate("o", f"{name}.c_t")
    g = add("g_t", "g", nonlinearity("Tanh", cell_dim, repair), gate_affine("g1_t", "W_c.xr"))
    kept = add("c1_t", "c1", product, f"Append({f}, {lstm.past('c_t')})")
    added = add("c2_t", "c2", product, f"Append({i}, {g})")
    c = add("c_t", "c", lstm.truncation(cell_dim), f"Sum({kept}, {added})")
    h = add("h_t", "h", nonlinearity("Tanh", cell_dim, repair), c)
    fed_back = output = add("m_t", "m", product, f"Append({o}, {h})")
    if projected:
        output = add("rp_t", "W_rp.m", builder.affine(cell_dim, lstm.output_dim, affine_settings), output)
        fed_back = builder.slice(f"{name}.r_t_preclip", output, 0, lstm.recurrent_dim)
    add("r_t", "r", lstm.truncation(lstm.recurrent_dim), fed_back)
    return output


def batch_normed_lstm_layer(
    builder: Builder, name: str, source: str, settings: LayerSettings, *, fast: bool, projected: bool
) -> str:
    layer = fast_lstm_layer if fast else lstm_layer
    output = layer(builder, name, source, settings, projected=projected)
    return builder.apply(f"{output}_batchnorm", batch_norm(builder.dim(output), 1.0), output)
