import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from pcloud import InputError
from tests.dynamics.test_model import VARIANTS, model_of, scene


def tensors(dtype=torch.float64):
    history, kinds, script = scene()
    return torch.tensor(history, dtype=dtype), torch.tensor(kinds), torch.tensor(script, dtype=dtype)


@pytest.mark.parametrize(("settings", "spacing"), VARIANTS)
def test_tensors_get_the_rollout_of_arrays_alone_and_in_a_batch(settings, spacing):
    model = model_of(settings, spacing)
    history, kinds, script = tensors()
    expected = model.rollout(*scene())
    np.testing.assert_allclose(model.rollout_torch(history, kinds, script).detach(), expected, atol=1e-5)
    both = model.rollout_torch(history.float(), kinds, torch.stack([script + 0.01, script]))
    assert both.dtype == torch.float32
    np.testing.assert_allclose(both[1].detach(), expected, atol=1e-3)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_the_gradient_to_the_script_is_that_of_finite_differences(checkpointing):
    torch.manual_seed(0)
    model = model_of({"local": "unmasked"})
    history, kinds, script = tensors()
    history.requires_grad_()
    script = script[:1].requires_grad_()  # the graph of one step does not depend on the script
    weights, direction = torch.randn(int((kinds == 0).sum()), 3), torch.randn_like(script)

    def outcome(script):
        future = model.rollout_torch(history, kinds, script, checkpointing=checkpointing)
        return (future[-1, kinds == 0] * weights).sum()

    outcome(script).backward()
    slope = (outcome(script + 1e-4 * direction) - outcome(script - 1e-4 * direction)) / 2e-4
    assert (script.grad * direction).sum().item() == pytest.approx(slope.item(), rel=0.05)
    assert history.grad[1:, kinds == 0].abs().min() > 0 and not history.grad[0].any()


def test_a_dropped_gradient_is_told_and_arrays_are_refused():
    model = model_of()
    history, kinds, script = tensors()
    with pytest.warns(UserWarning, match="rollout_torch keeps them"):
        model.rollout(history, kinds, script.requires_grad_())
    with pytest.raises(InputError, match="must be tensors of floats"):
        model.rollout_torch(*scene())


def test_nothing_to_predict_keeps_the_shape():
    history, kinds, script = tensors()
    assert model_of().rollout_torch(history, kinds, script[:0]).shape == (0, 60, 3)


def test_the_example_improves_its_actions():
    misses = runpy.run_path(Path(__file__).parents[2] / "examples" / "swing_rope.py")["swing"](8)
    assert misses[-1] < 0.5 * misses[0]
