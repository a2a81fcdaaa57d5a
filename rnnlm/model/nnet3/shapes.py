"""The input and output dimensions of each type of component."""

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.components import Component

AFFINE_KINDS = ("NaturalGradientAffine", "Affine", "FixedAffine", "Linear")
MAX_DIM = 100_000
MIN_SCALE = 1e-4  # Kaldi keeps the scales of a ScaleAndOffset component this far from zero


def matrix_field(component: Component) -> str:
    """The field that holds an affine component's [out, in] matrix."""
    return "Params" if component.kind == "Linear" else "LinearParams"


def _require(condition: bool) -> None:
    if not condition:
        raise RnnlmError("its sizes disagree with one another; restore the file or make it again.")


def component_dims(component: Component) -> tuple[int, int]:
    """(input, output). A dropout mask reads nothing."""
    kind, fields = component.kind, component.fields
    if kind in AFFINE_KINDS:
        rows, columns = fields[matrix_field(component)].shape
        _require(kind == "Linear" or len(fields["BiasParams"]) == rows)
        return columns, rows
    if kind == "LstmNonlinearity":
        rows, cell_dim = fields["Params"].shape
        _require(rows == 3)
        num_masks = 3 if fields.get("UseDropout") else 0
        return 5 * cell_dim + num_masks, 2 * cell_dim
    if kind == "DropoutMask":
        return 0, fields["OutputDim"]
    if kind == "ElementwiseProduct":
        _require(fields["OutputDim"] > 0 and fields["InputDim"] % fields["OutputDim"] == 0)
        return fields["InputDim"], fields["OutputDim"]
    return _blockwise_dims(component)


def _blockwise_dims(component: Component) -> tuple[int, int]:
    """Of a component that acts on each block of its input alike. Any vector that it has is as long as a block."""
    fields = component.fields
    sizes = [len(fields[name]) for name in (*component.weight_fields, "StatsMean", "StatsVar") if name in fields]
    dim = fields.get("Dim", fields.get("InputDim"))
    if dim is None:
        dim = sizes[0]
    block_dim = fields.get("BlockDim", sizes[0] if sizes else dim)
    _require(block_dim > 0 and dim % block_dim == 0 and all(size == block_dim for size in sizes))
    if fields.get("AddLogStddev"):
        return dim, dim + dim // block_dim
    return dim, dim
