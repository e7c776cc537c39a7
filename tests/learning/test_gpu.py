"""Run by `make -C tests gpu`. They download nothing."""

import pytest
import torch

import clonetk
from clonetk.learning.loop import Stopped
from tiny_models import FINE_TUNING, saved_tensors, tiny_stream

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.mark.parametrize("kind", ["flan", "bart"])
@pytest.mark.parametrize("strategy", FINE_TUNING)
def test_the_gpu_matches_the_cpu_in_fp32(tiny, tmp_path, kind, strategy):
    options = {"model": tiny(kind), "strategy": strategy, "optimizer": "sgd", "precision": "fp32"}
    for device in ("cpu", "cuda"):
        list(clonetk.train(tiny_stream(), device=device, out=tmp_path / device, **options))
    ends = (saved_tensors(tmp_path / device) for device in ("cpu", "cuda"))
    torch.testing.assert_close(*ends, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "more", [{}, {"lora": 8, "gradient_checkpointing": True, "micro_batch": 3}]
)
@pytest.mark.parametrize("strategy", [*FINE_TUNING, "analytic"])
def test_every_strategy_learns_in_bf16_across_a_resume(tiny, tmp_path, strategy, more):
    stream = tiny_stream("offline", train=240, test=8, one_form=True)
    options = {"model": tiny("flan"), "strategy": strategy, "prompt": "", "lr": 0.005, **more}
    options |= {"out": tmp_path, "checkpoints": 1, "precision": "bf16"}
    with pytest.raises(Stopped):
        list(clonetk.train(stream, should_stop=lambda: True, **options))
    predictions = list(clonetk.train(stream, resume=True, **options))
    assert sum(p["prediction"] == p["target"] for p in predictions) > 0.7 * len(predictions)
