import math
import random

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import clonetk
from clonetk.learning.analytic.encoding import RandomFeatures
from frozen_models import save_frozen_model
from tiny_models import saved_tensors, tiny_stream

POINTS = torch.randn(6, 16, generator=torch.Generator().manual_seed(0))
STREAM = tiny_stream(train=30, test=10)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    model = save_frozen_model("bert", tmp_path_factory.mktemp("bert"))

    def run(stream=STREAM, **options):
        options = {"model": model, "strategy": "analytic", "precision": "fp32"} | options
        return list(clonetk.train(stream, checkpoints=1, **options))

    return run


def kernel(kind):
    features = RandomFeatures(kind, 16, 200_000, 0.7, seed=0)(POINTS)
    return (features @ features.T / 200_000).numpy()


def test_fourier_features_give_the_gaussian_kernel():
    expected = np.exp(-0.7 * cdist(POINTS, POINTS, "sqeuclidean") / 16)
    assert kernel("fourier") == pytest.approx(expected, abs=0.01)


def test_relu_features_give_the_arc_cosine_kernel():
    # Cho and Saul (2009), of degree 1.
    angles, lengths = np.arccos(1 - cdist(POINTS, POINTS, "cosine")), POINTS.norm(dim=1).numpy()
    shape = (np.sin(angles) + (math.pi - angles) * np.cos(angles)) / (2 * math.pi)
    assert kernel("relu") == pytest.approx(np.outer(lengths, lengths) / 16 * shape, abs=0.01)


@pytest.mark.parametrize("kind", ["fourier", "relu"])
def test_features_follow_the_seed_and_not_the_batch(kind):
    layer, same, other = (RandomFeatures(kind, 12, 50, 1.0, seed) for seed in (1, 1, 2))
    assert torch.equal(layer(POINTS), torch.cat([same(point[None]) for point in POINTS]))
    assert not torch.equal(layer(POINTS), other(POINTS))
    assert torch.equal(layer(POINTS)[:, 50:], POINTS[:, 12:])


@pytest.mark.parametrize("kind", ["fourier", "relu"])
def test_a_run_ends_alike_in_any_order_and_in_two_parts(train, tmp_path, kind):
    options = {"random_features": kind, "random_width": 300}
    whole = train(out=tmp_path / "whole", **options)[-30:]
    assert sum(p["predicted_task"] == p["task"] for p in whole) >= 20
    assert f"random_features={kind} random_width=300" in whole[0]["setup"]
    taught = [{**r, "stream": "offline"} for r in random.Random(0).sample(STREAM[:90], 90)]
    held_out = [{**r, "stream": "offline"} for r in STREAM[90:]]
    train(taught[:40] + held_out, out=tmp_path / "first", **options)
    # The saved layer is used, whatever the seed.
    train(taught[40:] + held_out, out=tmp_path / "both", from_run=tmp_path / "first", seed=5)
    ends = (saved_tensors(tmp_path / name) for name in ("whole", "both"))
    torch.testing.assert_close(*ends, rtol=0, atol=0.01)
    predicted = clonetk.predict(STREAM, str(tmp_path / "both"), precision="fp32")
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in whole]
    with pytest.raises(clonetk.UsageError, match="of other features"):
        train(from_run=tmp_path / "first", random_features="none")


def test_a_plain_run_says_nothing_of_random_features(train):
    assert "random" not in str(train()[0]).replace("test_random", "")
    with pytest.raises(clonetk.UsageError, match="--kernel-gamma needs --random-features fourier"):
        train(random_features="relu", kernel_gamma=2.0)
