"""Values and gradients of the fast differentiable functions, against their twins."""

from functools import partial

import pytest
import torch

from pcloud import ops
from pcloud.ops import reference

dtypes = pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])


def values_and_gradients(function, *inputs):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return [part.double() for part in (output, *torch.autograd.grad(output, inputs, probe.to(output.dtype)))]


@dtypes
@pytest.mark.parametrize("angles", [(2, 3, 63, 4), (1, 63, 4), (2, 3, 63, 3)])
def test_rotate_pairs(dtype, angles):
    features, angles = torch.randn(2, 63, 3, 8).to(dtype).transpose(1, 2), 30 * torch.randn(angles)
    fast = values_and_gradients(ops.rotate_pairs, features, angles)
    plain = values_and_gradients(reference.rotate_pairs, features.double(), angles.double())
    precision = 2**-8 if dtype == torch.bfloat16 else 1e-6
    for found, expected in zip(fast, plain, strict=True):
        torch.testing.assert_close(
            found, expected, rtol=0, atol=precision * float(expected.detach().abs().max())
        )
    assert ops.rotate_pairs(features, angles).dtype == dtype


def test_rotate_pairs_does_not_hide_a_nan_angle():
    assert ops.rotate_pairs(torch.ones(1, 2).bfloat16(), torch.tensor([[torch.nan]])).isnan().all()


@dtypes
@pytest.mark.parametrize("shape", [(2, 5, 25, 63), (7, 1, 16), (9, 1)])
def test_max_over_members(dtype, shape):
    features = torch.randn(shape).to(dtype)
    fast, plain = (values_and_gradients(home.max_over_members, features) for home in (ops, reference))
    assert all(map(torch.equal, fast, plain))


@pytest.mark.parametrize(
    ("shape", "hidden", "width"),
    [((3, 200, 27, 10), 32, 64), ((5, 1, 1), 16, 16), ((6, 7), 48, 16), ((2, 9, 3), 5, 7)],
)
def test_pooled_mlp(shape, hidden, width):
    members, weights = torch.randn(shape), (torch.randn(hidden, shape[-1]), torch.randn(width, hidden))
    fast = values_and_gradients(partial(ops.pooled_mlp, members), *weights)
    plain = values_and_gradients(partial(reference.pooled_mlp, members), *weights)
    fast += values_and_gradients(ops.pooled_mlp, members, *weights)
    plain += values_and_gradients(reference.pooled_mlp, members, *weights)
    for found, expected in zip(fast, plain, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-5 * float(expected.detach().abs().max()))


@pytest.mark.parametrize("member", [0, 2, 4])
def test_pooled_mlp_does_not_hide_a_nan(member):
    members = torch.randn(2, 5, 3)
    members[1, member, 0] = torch.nan
    pooled = ops.pooled_mlp(members, torch.randn(16, 3), torch.randn(16, 16))
    assert pooled[0].isfinite().all() and pooled[1].isnan().all()
