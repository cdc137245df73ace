"""Each loss against the NumPy metric of the same name, and against numerical gradients."""

import numpy as np
import pytest

from eyecatch import metrics
from eyecatch.errors import InputError

torch = pytest.importorskip("torch")
losses = pytest.importorskip("eyecatch.losses")

SHAPE = (5, 7)
DENSITY_LOSSES, FIXATION_LOSSES = ("cc", "sim", "kl"), ("nss", "information_gain")
NAMES = DENSITY_LOSSES + FIXATION_LOSSES


def generate_targets(name, count, rng):
    """Return the metric's second arguments, and the same as one tensor."""
    if name in DENSITY_LOSSES:
        densities = rng.random((count, *SHAPE)) * (rng.random((count, *SHAPE)) > 0.3)
        return densities, torch.tensor(densities)
    fixations = [rng.uniform(0, SHAPE[::-1], (rng.integers(1, 40), 2)) for _ in range(count)]
    return fixations, losses.rasterize_fixations(fixations, SHAPE[::-1])


def generate_maps(rng):
    """Return a positive, a signed, a sparse, a tiny, a constant and an all-zero map."""
    positive = rng.random(SHAPE) + 0.1
    sparse = positive * (positive > 0.7)
    constants = [np.full(SHAPE, 0.1), np.zeros(SHAPE)]
    return np.stack([positive, rng.normal(size=SHAPE), sparse, 1e-9 * positive, *constants])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_loss_equals_metric_and_has_finite_gradients(name, dtype, tolerance):
    rng = np.random.default_rng(0)
    maps = generate_maps(rng)
    targets, target_tensor = generate_targets(name, len(maps), rng)
    saliency = torch.tensor(maps, dtype=dtype, requires_grad=True)
    actual = getattr(losses, name)(saliency, target_tensor)
    expected = list(map(getattr(metrics, name), maps, targets, strict=True))
    np.testing.assert_allclose(actual.detach(), expected, atol=tolerance)
    actual.sum().backward()
    assert saliency.grad.isfinite().all()


@pytest.mark.parametrize("name", NAMES)
def test_loss_passes_gradcheck(name):
    rng = np.random.default_rng(1)
    saliency = torch.tensor(rng.random((3, *SHAPE)) + 0.1, requires_grad=True)
    target = generate_targets(name, 3, rng)[1]
    assert torch.autograd.gradcheck(lambda maps: getattr(losses, name)(maps, target), saliency)


@pytest.mark.parametrize("baseline_shape", [SHAPE, (3, *SHAPE)])
def test_information_gain_subtracts_baseline(baseline_shape):
    rng = np.random.default_rng(2)
    maps, baseline = rng.random((3, *SHAPE)), rng.random(baseline_shape)
    fixations, counts = generate_targets("nss", 3, rng)
    actual = losses.information_gain(torch.tensor(maps), counts, torch.tensor(baseline))
    baselines = np.broadcast_to(baseline, maps.shape)
    np.testing.assert_allclose(
        actual, list(map(metrics.information_gain, maps, fixations, baselines, strict=True))
    )


@pytest.mark.parametrize("name", NAMES)
def test_loss_accepts_any_batch_shape_and_half_precision(name):
    loss = getattr(losses, name)
    saliency, target = torch.tensor(np.random.default_rng(3).random((2, 2, 3, *SHAPE))).half()
    values = loss(saliency, target)
    assert (values.shape, values.dtype) == ((2, 3), torch.float32)
    torch.testing.assert_close(values[1, 2], loss(saliency[1, 2].float(), target[1, 2].float()))


def test_mismatched_shapes_and_outside_fixations_raise():
    with pytest.raises(InputError, match=r"density has shape \(2, 1, 5, 7\)"):
        losses.kl(torch.ones(2, *SHAPE), torch.ones(2, 1, *SHAPE))
    with pytest.raises(InputError, match="height, width"):
        losses.cc(torch.ones(5), torch.ones(5))
    with pytest.raises(InputError, match="outside"):
        losses.rasterize_fixations([[(7, 0)]], SHAPE[::-1])
