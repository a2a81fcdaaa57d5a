import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rnnlm.kernels import library
from rnnlm.kernels.product import linear, product

SIZES = st.integers(1, 40) | st.sampled_from([64, 193, 257, 1030])


@pytest.fixture(scope="module", params=library.usable_instruction_sets(), autouse=True)
def each_instruction_set(request):
    compiled = library.compiled(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "_library", compiled)
        yield


def assert_near(ours, left, right, start=0):
    """Within a small share of the lengths of the row and the column that make each element."""
    left, right = left.astype(float), right.astype(float)
    lengths = np.linalg.norm(left, axis=1)[:, None] * np.linalg.norm(right, axis=0)
    assert (np.abs(ours - (left @ right + start)) <= 1e-4 * lengths + 1e-6 * np.abs(start)).all()


def view(rng, shape, order):
    """Among NaNs, which would show in the result if they were read."""
    whole = np.full((shape[0] + 2, shape[1] + 3), np.nan, np.float32, order)
    whole[1:-1, 2:-1] = rng.standard_normal(shape)
    return whole[1:-1, 2:-1]


@given(st.tuples(SIZES, SIZES, SIZES), st.sampled_from(["CC", "CF", "FC", "FF"]), st.integers(0, 2))
def test_any_shape_and_order_gives_numpys_product_and_writes_nowhere_else(sizes, orders, start_ndim):
    rng, (rows, depth, columns) = np.random.default_rng(0), sizes
    left, right = view(rng, (rows, depth), orders[0]), view(rng, (depth, columns), orders[1])
    left *= 10.0 ** rng.integers(-6, 6, (rows, 1))
    right *= 10.0 ** rng.integers(-6, 6, columns)
    start = rng.standard_normal((rows, columns)[-start_ndim:], np.float32) if start_ndim else None
    out = view(rng, (rows, columns), "C")
    product(left, right, start, out)
    assert_near(out, left, right, start if start_ndim else 0)
    assert np.count_nonzero(~np.isnan(out.base)) == out.size


@pytest.mark.parametrize("order", "CF")
def test_the_lines_with_the_largest_sums_do_not_overflow(order):
    lines = np.zeros((5, 1000), np.float32, order)
    lines[0], lines[1], lines[2, 7], lines[3, 6:8] = 3, -3, -1e15, 1
    np.testing.assert_allclose(product(lines, lines.T), lines @ lines.T, rtol=1e-3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_divergence_shows_in_the_result(order, bad):
    left, right = np.ones((9, 20), np.float32, order), np.ones((20, 40), np.float32, order)
    left[2, 3] = right[5, 6] = bad
    is_finite = np.isfinite(product(left, right))
    assert not is_finite[2].any() and not is_finite[:, 6].any() and is_finite.sum() == 8 * 39


def test_the_callers_denormal_numbers_still_work():
    product(np.ones((2, 2), np.float32), np.ones((2, 2), np.float32))
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.parametrize("has_bias", [True, False])
def test_linear_and_its_gradients_are_torchs(has_bias):
    torch.manual_seed(0)
    tensors = [torch.randn(shape, requires_grad=True) for shape in [(3, 5, 7), (4, 7), (4,)][: 2 + has_bias]]
    d_y, results = torch.randn(3, 5, 8)[..., ::2], []
    for function in linear, torch.nn.functional.linear:
        y = function(*tensors[:2], tensors[2] if has_bias else None)
        results.append([y, *torch.autograd.grad(y, tensors, d_y)])
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)
