"""The training loop, its checkpoints and the position priors."""

import pytest

torch = pytest.importorskip("torch")

from eyecatch.errors import WeightsError  # noqa: E402
from eyecatch.training.gaze import optimization  # noqa: E402
from eyecatch.training.gaze.checkpoints import Checkpoints, seed_torch  # noqa: E402


def test_interrupted_run_resumes_to_the_same_parameters(tmp_path, monkeypatch):
    monkeypatch.setattr(optimization, "_STEPS_PER_CHECKPOINT", 3)
    step_counts = []

    def train_layer(checkpoints):
        with seed_torch(0):
            layer = torch.nn.Linear(4, 1)
        step_counts.append(0)

        def compute_loss(progress):
            step_counts[-1] += 1
            return (layer(torch.randn(8, 4)) - 1).square().mean()

        groups = [(layer.parameters(), 0.1, 0.01)]
        optimization.minimize_loss(layer, groups, compute_loss, 6, checkpoints, "layer")
        return layer.weight

    expected = train_layer(Checkpoints(tmp_path))
    max(tmp_path.iterdir()).unlink()
    assert torch.equal(train_layer(Checkpoints(tmp_path)), expected)
    assert not torch.equal(train_layer(Checkpoints(tmp_path).add_inputs("another seed")), expected)
    assert step_counts == [6, 3, 6]


def test_damaged_checkpoint_raises_with_its_path(tmp_path):
    Checkpoints(tmp_path).run_stage("stage", lambda: torch.ones(1000))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(WeightsError, match=path.name):
        Checkpoints(tmp_path).run_stage("stage", lambda: torch.ones(1000))


def test_priors_recover_a_known_bias_and_keep_photos_symmetric():
    axis = torch.linspace(-1, 1, optimization.PRIOR_SIDE)
    centered, leftward = (-2 * (axis - x) ** 2 - (axis[:, None] - 0.2) ** 2 for x in (0, -0.5))
    priors = optimization.PositionPriors(1)

    def compute_priors():
        return priors(torch.tensor([0]), torch.tensor([0.0]))[0]

    def compute_loss(progress):
        return optimization.compute_attention_loss(
            compute_priors(), leftward.exp().expand(4, -1, -1)
        ).sum()

    groups = [(priors.parameters(), 0.2, 0)]
    optimization.minimize_loss(priors, groups, compute_loss, 100, Checkpoints(None), "priors")
    photo, *_, design = compute_priors().detach()
    torch.testing.assert_close(photo, photo.flip(1), atol=1e-4, rtol=0)
    errors = [
        (design.flatten().softmax(0) - e.flatten().softmax(0)).abs().sum()
        for e in (leftward, centered)
    ]
    assert errors[0] < 0.05 < errors[1]
