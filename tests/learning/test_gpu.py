"""Run by `make -C tests gpu`. They download nothing.

Its tiny form runs some of them on the CPU, with a stand-in for CUDA's graphs.
"""

import os
import random
import warnings

import pytest
import torch

import clonetk
from clonetk.learning.distributed import World
from clonetk.learning.finetune import graphs
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.learning.training import Stopped
from frozen_models import FILLER, cued_examples, save_frozen_model
from graph_stand_in import StandIn
from tiny_models import FINE_TUNING, saved_tensors, tiny_stream

DEVICE = os.environ.get("CLONETK_TEST_DEVICE", "cuda")
STRATEGIES = (*FINE_TUNING, "ewc", "lwf", "o-lora")
EACH = 11 if DEVICE == "cuda" else 2
"""Training examples of each idiom."""

needs_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="it is of CUDA itself, or slow")
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a CUDA device"
    ),
]


@pytest.fixture
def on_device(monkeypatch, caplog):
    """Calls a function with the device. A fallback would hide a fault, so it fails the test."""

    def call(function, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setitem(graphs.RECORDERS, "cpu", StandIn)
            found = list(function(*arguments, device=DEVICE, **options) or ())
        for fallback in ("without CUDA graphs", "not deterministic", "own forward pass"):
            assert fallback not in caplog.text
        return found

    return call


def learner_of(model, strategy, **more):
    settings = choose_settings({"model": model, "strategy": strategy, "precision": "bf16", **more})
    return strategy_named(strategy).build(settings, World(torch.device(DEVICE)), None)


@pytest.mark.parametrize(
    ("strategy", "kind"),
    [
        *((strategy, "flan") for strategy in STRATEGIES),
        *(("der++", kind) for kind in ("bart", "llama", "gpt2")),
    ],
)
def test_training_and_prediction_match_the_cpu_in_fp32(on_device, tiny, tmp_path, strategy, kind):
    options = {"model": tiny(kind), "strategy": strategy, "optimizer": "sgd", "precision": "fp32"}
    options |= {"prompt": "", "checkpoints": 1}
    # EWC's usual penalty makes SGD unstable, and O-LoRA's takes the sign of a rounding error.
    gentler = {"ewc": {"ewc_lambda": 10.0}, "o-lora": {"orthogonal_lambda": 1e-4}}
    options |= gentler.get(strategy, {})
    stream = tiny_stream(train=EACH, test=1)
    expected = list(clonetk.train(stream, device="cpu", out=tmp_path / "cpu", **options))
    found = on_device(clonetk.train, stream, out=tmp_path / "found", **options)
    ends = (saved_tensors(tmp_path / name) for name in ("cpu", "found"))
    torch.testing.assert_close(*ends, rtol=1e-3, atol=1e-4)
    assert [p["prediction"][:12] for p in found] == [p["prediction"][:12] for p in expected]


@pytest.mark.parametrize(
    ("strategy", "kind", "more"),
    [
        ("vanilla", "flan", {}),
        ("er-mir", "flan", {"replay_size": 2}),
        ("agem", "bart", {}),
        ("der++", "llama", {"lora": 4}),
        ("lwf", "flan", {}),
        ("er", "bart", {"gradient_checkpointing": True}),
    ],
)
def test_a_seed_repeats_to_the_bit_across_a_resume(on_device, tiny, tmp_path, strategy, kind, more):
    options = {"model": tiny(kind, 0.1), "strategy": strategy, "precision": "bf16", **more}
    options |= {"prompt": "", "checkpoints": 1, "batch_size": 4}
    stream = tiny_stream(train=EACH, test=1)
    unbroken = on_device(clonetk.train, stream, out=tmp_path / "a", **options)
    with pytest.raises(Stopped):
        on_device(clonetk.train, stream, out=tmp_path / "b", should_stop=lambda: True, **options)
    assert on_device(clonetk.train, stream, out=tmp_path / "b", resume=True, **options) == unbroken
    torch.testing.assert_close(*(saved_tensors(tmp_path / name) for name in "ab"), rtol=0, atol=0)
    assert not torch.are_deterministic_algorithms_enabled()


@needs_cuda
@pytest.mark.parametrize(
    ("strategy", "more"),
    [
        *((strategy, {}) for strategy in (*FINE_TUNING, "analytic")),
        ("agem", {"lora": 8, "micro_batch": 3}),
        ("er", {"lora": 8, "gradient_checkpointing": True}),
    ],
)
def test_a_strategy_learns_in_bf16(on_device, tiny, tmp_path, strategy, more):
    stream = tiny_stream("offline", train=240, test=8, one_form=True)
    options = {"model": tiny("flan"), "strategy": strategy, "prompt": "", "lr": 0.005, **more}
    options |= {"checkpoints": 1, "precision": "bf16", "out": tmp_path / "run"}
    in_training = on_device(clonetk.train, stream, **options)
    afterwards = on_device(clonetk.predict, stream, model=tmp_path / "run", split="test")
    for found in (in_training, afterwards):
        assert sum(p["prediction"] == p["target"] for p in found) > 0.7 * len(found)


@needs_cuda
@pytest.mark.parametrize("strategy", [*FINE_TUNING, "ewc", "o-lora"])
def test_an_update_waits_for_the_gpu_once(tiny, strategy):
    learner, batch = learner_of(tiny("flan"), strategy, prompt=""), cued_examples(8, 0)
    learner.has_boundaries = True
    for step, part in enumerate([batch[:8], *[batch[8:16]] * 6]):
        learner.learn(part, 8 * step)
    with warnings.catch_warnings(record=True, action="always") as waits:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            learner.learn(batch[8:16], 56)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    places = [(w.filename, w.lineno) for w in waits if "called a synchronizing" in str(w.message)]
    assert len(places) == 1, places


@pytest.mark.parametrize("more", [{}, {"random_features": "relu", "random_width": 64}])
def test_analytic_is_blind_to_order(tmp_path, more):
    model, examples = save_frozen_model("roberta", tmp_path), cued_examples(10 * EACH, 0)
    states = []
    for order, size in [(examples, len(examples)), (examples[::-1], 7)]:
        learner = learner_of(model, "analytic", no_cache=True, **more)
        learner.encoder._fills_batches = True
        for start in range(0, len(order), size):
            learner.learn(order[start : start + size], start)
            learner.flush()
        assert learner.sums.scatter.device.type == DEVICE
        guesses = learner.predict([example.blank for example in examples[:9]])
        states.append((learner.state().tensors, guesses))
    torch.testing.assert_close(states[0][0], states[1][0], rtol=0, atol=0)
    assert states[0][1] == states[1][1]


def test_detect_matches_the_cpu(on_device, tmp_path, monkeypatch):
    # Checking the code of a language takes a package that a server may lack.
    monkeypatch.setattr("clonetk.idioms.usage.detecting.language_code", str)
    encoder, uses = save_frozen_model("roberta", tmp_path / "encoder"), tiny_stream(train=20)
    usages = ("figurative", "literal")
    uses = [{**use, "usage": usages[use["task"] == "take root"]} for use in uses]
    learn = {"learn": True, "encoder": encoder, "language": "en", "keep_leaks": True}
    use = {"split": "test", "language": "en", "keep_leaks": True}
    clonetk.detect(uses, out=tmp_path / "cpu", device="cpu", **learn)
    on_device(clonetk.detect, uses, out=tmp_path / "found", **learn)
    expected = clonetk.detect(uses, model=tmp_path / "cpu", device="cpu", **use)
    found = on_device(clonetk.detect, uses, model=tmp_path / "found", **use)
    assert [each["figurative_probability"] for each in found] == pytest.approx(
        [each["figurative_probability"] for each in expected], abs=0.02
    )
    assert len(found) == 9


def test_tag_learns_and_finds_an_expression(tmp_path, monkeypatch):
    """From words, since reading a corpus takes packages that a server may lack."""
    pytest.importorskip("conllu")
    from clonetk.idioms.formats.tagged import Expression, Sentence, TaggedWord
    from clonetk.idioms.tagging.features import HashedLexicon
    from clonetk.idioms.tagging.learning import TrainingSentence, fitted
    from clonetk.models.span_encoder import WordEncoder

    monkeypatch.setattr("clonetk.idioms.tagging.network._LEAST_STEPS", 40)
    chance, lessons = random.Random(0), []
    for use, marked in [("took root", [Expression([2, 3], "VID")]), ("the story", [])] * 32:
        forms = [*chance.choices(FILLER, k=2), *use.split(), *chance.choices(FILLER, k=2)]
        words = [TaggedWord(form, "", (0, 0)) for form in forms]
        lessons.append(TrainingSentence(Sentence(" ".join(forms), words, marked, {}), "en"))
    name = save_frozen_model("roberta", tmp_path)
    encoder = WordEncoder(name, DEVICE)
    tagger = fitted(lessons[2:], name, encoder, HashedLexicon(), seed=0)
    found = tagger.hits([lesson.sentence.words for lesson in lessons[:2]], encoder, "en", 0.5)
    assert [[list(hit.words) for hit in hits] for hits in found] == [[[2, 3]], []]


@needs_cuda
@pytest.mark.parametrize("wait", [torch.Tensor.tolist, lambda _: torch.cuda.synchronize()])
def test_training_goes_on_after_a_capture_that_waits(tiny, caplog, wait):
    """torch refuses the first wait, and CUDA the second. It is last, in case that leaves harm."""
    learner = learner_of(tiny("flan", 0.1), "vanilla", prompt="")
    head = learner.trainee.filler.model.get_output_embeddings()
    head.register_forward_pre_hook(lambda _, states: wait(states[0]) and None)
    learner.learn(cued_examples(2, 0), 0)
    assert "without CUDA graphs" in caplog.text
    assert learner.updates[0].loss > 0
