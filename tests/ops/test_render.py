import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pcloud import InputError, ops
from pcloud.ops import reference

HEIGHT, WIDTH = 7, 9
LENS, AHEAD = torch.tensor([[[8.0, 0, 4], [0, 8, 3], [0, 0, 1]]]), torch.eye(4)[None]


def wall(depth, shift=0.0, half=8):
    """A point for each pixel, or nearly so."""
    x, y = torch.meshgrid(*[torch.arange(-half, half + 1) + shift] * 2, indexing="xy")
    return torch.stack([x / 8, y / 8, torch.ones_like(x)], 2).flatten(0, 1) * depth


@given(st.integers(0, 40), st.integers(0, 99), st.sampled_from([0, 0.3]), st.booleans())
def test_values_and_gradients_match_the_twin(count, seed, margin, fused):
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(shape, generator=generator, dtype=torch.float64)

    poses = AHEAD.double().repeat(2, 1, 1)
    poses[:, :3, :3] = torch.from_numpy(Rotation.from_rotvec(0.3 * uniform(2, 3).numpy()).as_matrix())
    poses[:, :3, 3] = 0.2 * uniform(2, 3)
    points = (uniform(count, 3) * 2 - torch.tensor([1, 1, -0.6])) * torch.where(
        uniform(count, 1) < 0.1, -1, 1
    )
    leaves = [part.requires_grad_() for part in (points, uniform(count, 2), 2 * uniform(count), poses)]
    colors, depths = (
        uniform(2, HEIGHT, WIDTH, 2),
        (1 + uniform(2, HEIGHT, WIDTH)) * (uniform(2, HEIGHT, WIDTH) < 0.5),
    )
    spacings, lens, precision = (
        0.4 * uniform(count),
        LENS.double()[0],
        torch.float32 if fused else torch.float64,
    )
    found = ops.render_points(
        points.to(precision),
        leaves[1],
        lens.expand(2, 3, 3),
        poses,
        ops.RenderOutput(colors, depths),
        spacings=spacings,
        opacities=leaves[2],
        margin=margin,
    )
    twins = [
        reference.render_points(*leaves[:2], lens, pose, ops.RenderOutput(*far), spacings, leaves[2], margin)
        for pose, *far in zip(poses, colors, depths, strict=True)
    ]
    outer, results = uniform(2, HEIGHT, WIDTH, 3) - 0.5, []
    for image, depth in (found, map(torch.stack, zip(*twins, strict=True))):
        both = torch.cat([image, depth[..., None]], 3).double()
        total = (both * outer).sum() + 0 * sum(leaf.sum() for leaf in leaves)
        results.append([both, *torch.autograd.grad(total, leaves)])
    torch.testing.assert_close(*results, atol=5e-4, rtol=5e-4)


@pytest.mark.parametrize("precision", [torch.float32, torch.float64])
@pytest.mark.parametrize("shift", [0, 0.37])
def test_a_closed_surface_hides_all_behind_it_in_any_order(precision, shift):
    points = torch.cat([wall(1.02), wall(1.0, shift), wall(-1.0)]).to(precision)
    colors = torch.eye(3).repeat_interleave(len(points) // 3, 0).requires_grad_()
    order = torch.randperm(len(points))
    image, depths = ops.render_points(points[order], colors[order], LENS, AHEAD, (HEIGHT, WIDTH))
    assert (image - torch.eye(3)[1]).abs().max() < 1e-5 and (depths - 1).abs().max() < 1e-5
    image.sum().backward()
    assert colors.grad.view(3, -1).sum(1).tolist() == pytest.approx([0, 3 * HEIGHT * WIDTH, 0], abs=1e-3)


def test_a_lifted_image_comes_back():
    depths, colors = 1 + torch.rand(HEIGHT, WIDTH), torch.rand(HEIGHT, WIDTH, 3)
    points = wall(1).view(17, 17, 3)[5:12, 4:13] * depths[..., None]
    drawn = ops.render_points(points.flatten(0, 1), colors.flatten(0, 1), LENS, AHEAD, (HEIGHT, WIDTH))
    torch.testing.assert_close(tuple(drawn), (colors[None], depths[None]))


def test_gradient_descent_moves_a_patch_to_its_picture():
    patch, shift = wall(1.0, half=1), torch.zeros(3, requires_grad=True)

    def picture(offset):
        return ops.render_points(patch + offset, torch.ones(9, 1), LENS, AHEAD, (HEIGHT, WIDTH)).colors

    wanted = picture(torch.tensor([0.2, -0.1, 0]))
    for _ in range(80):
        (slope,) = torch.autograd.grad((picture(shift + 0.01) - wanted).abs().sum(), shift)
        shift = shift - 1e-4 * slope * torch.tensor([1, 1, 0])
    assert (shift[:2] + 0.01).tolist() == pytest.approx([0.2, -0.1], abs=0.01)


def test_points_that_are_not_finite_or_far_aside_are_not_drawn():
    points = torch.tensor([[torch.nan, 0, 1], [0, 0, torch.inf], [1e30, 0, 1], [0, 0, 0]])
    assert not ops.render_points(points, torch.ones(4, 1), LENS, AHEAD, (HEIGHT, WIDTH)).colors.any()


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match=r"colors must be \(4, 1\) or \(1, 4, 1\)"):
        ops.render_points(torch.ones(4, 3), torch.ones(5, 1), LENS, AHEAD, (HEIGHT, WIDTH))
    with pytest.raises(InputError, match="points must be a torch tensor"):
        ops.render_points(torch.ones(4, 3).numpy(), torch.ones(4, 1), LENS, AHEAD, (HEIGHT, WIDTH))
    with pytest.raises(InputError, match="spacings must be"):
        ops.render_points(torch.ones(4, 3), torch.ones(4, 1), LENS, AHEAD, (4, 4), spacings=torch.ones(3))
    with pytest.raises(InputError, match="poses must be"):
        ops.render_points(torch.ones(4, 3), torch.ones(4, 1), LENS, AHEAD[0], (HEIGHT, WIDTH))
