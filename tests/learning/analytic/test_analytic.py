import math
import random

import pytest
import torch
import transformers

from clonetk.core.errors import DataError
from clonetk.learning.distributed import World
from clonetk.learning.strategies.analytic import Analytic, AnalyticSettings
from clonetk.models.blanks import Blank, Example
from frozen_models import KINDS, cued_examples, save_frozen_model

CPU = World(torch.device("cpu"))
TRAIN, TEST = cued_examples(30, seed=0), cued_examples(10, seed=1)
BLANKS = [example.blank for example in TEST]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {kind: save_frozen_model(kind, tmp_path_factory.mktemp(kind)) for kind in KINDS}


def taught(model, examples, saved=None, world=CPU):
    learner = Analytic.build(AnalyticSettings(model, "analytic"), world, saved)
    for step in range(0, len(examples), 8):
        learner.learn(examples[step : step + 8], step)
    return learner


def assert_alike(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        assert [(g.phrase, g.task) for g in mine] == [(g.phrase, g.task) for g in other]
        assert [g.score for g in mine] == pytest.approx([g.score for g in other], abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_learns_idioms_in_turn_and_keeps_them(models, kind):
    guesses = taught(models[kind], TRAIN).predict(BLANKS)
    right = [guess.task == example.task for (guess,), example in zip(guesses, TEST, strict=True)]
    # Random weights make weak features; chance is a third, and forgetting would give 0.
    assert sum(right[:10]) >= 5
    assert sum(right) >= 20


def test_neither_order_nor_checkpoints_change_the_end(models):
    shuffled = random.Random(0).sample(TRAIN, len(TRAIN))
    learner = taught(models["bert"], shuffled[:13])
    learner.predict(BLANKS[:4])
    learner.learn(shuffled[13:], 13)
    assert_alike(learner.predict(BLANKS, 3), taught(models["bert"], TRAIN).predict(BLANKS, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_teaching_a_saved_run_equals_training_at_once(models, kind, tmp_path):
    folder = tmp_path / "run"
    taught(models[kind], TRAIN[:45]).export(folder)
    later = taught("not needed", TRAIN[45:], saved=folder)
    assert_alike(later.predict(BLANKS, 3), taught(models[kind], TRAIN).predict(BLANKS, 3))
    assert transformers.AutoConfig.from_pretrained(folder).model_type == kind
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}


def test_a_restored_state_goes_on_as_if_unbroken(models):
    resumed = taught(models["t5"], [])
    resumed.restore(taught(models["t5"], TRAIN[:40]).state())
    resumed.learn(TRAIN[40:], 40)
    assert_alike(resumed.predict(BLANKS, 3), taught(models["t5"], TRAIN).predict(BLANKS, 3))


def test_each_sentence_is_encoded_once(models):
    learner, rows = taught(models["bert"], []), []
    learner.encoder.model.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    for step in range(0, len(TRAIN), 30):
        learner.learn(TRAIN[step : step + 30], step)
        learner.predict(BLANKS[:7])
        learner.predict(BLANKS)
    assert sum(rows) == len(TRAIN) + len(set(BLANKS))


def test_the_state_holds_no_context_and_grows_only_with_forms(models):
    few, many = taught(models["bert"], TRAIN).state(), taught(models["bert"], TRAIN * 4).state()
    for state in few, many:
        shapes = {name: tensor.shape for name, tensor in state.tensors.items()}
        assert shapes == {"totals": (7, 7 * 24), "scatter": (4 * 24, 4 * 24)}
    assert few.values["forms"][0] == {
        "task": "go public",
        "text": "go public",
        "spellings": {"go public": sum(example.phrase == "go public" for example in TRAIN)},
    }


@pytest.mark.parametrize("examples", [TRAIN[:1], TRAIN[:1] * 3, TRAIN[:30], TRAIN[::30]])
def test_little_data_still_gives_a_distribution_over_what_was_taught(models, examples):
    for ranked in taught(models["roberta"], examples).predict(BLANKS, top_k=100):
        scores = [guess.score for guess in ranked]
        assert scores == sorted(scores, reverse=True)
        assert sum(map(math.exp, scores)) == pytest.approx(1, abs=1e-4)
        assert {guess.task for guess in ranked} == {example.task for example in examples}


def test_an_untaught_learner_writes_nothing(models):
    assert [ranked[0].phrase for ranked in taught(models["bert"], []).predict(BLANKS[:2])] == [
        ""
    ] * 2


def test_an_example_without_an_idiom_is_refused(models):
    with pytest.raises(DataError, match="needs idiom labels"):
        taught(models["bert"], [Example(Blank("it ", "."), "took root", "")])


@pytest.mark.parametrize("name", ["analytic.json", "analytic.safetensors"])
def test_a_run_cut_short_is_named_as_damaged(models, tmp_path, name):
    taught(models["bert"], TRAIN[:8]).export(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(DataError, match="missing or damaged"):
        taught("not needed", [], saved=tmp_path)


@pytest.mark.pretrained
def test_roberta_chooses_the_idiom_and_an_inflection_that_it_never_saw():
    lessons = [
        ("The idea |took root| in her mind that winter.", "take root"),
        ("Democracy needs time to |take root| in a poor country.", "take root"),
        ("The custom never |took root| in the north.", "take root"),
        ("The firm |went public| last May at ten dollars a share.", "go public"),
        ("Its founders hope to |go public| on the stock market next year.", "go public"),
        ("The bank is |going public| to raise fresh capital.", "go public"),
        ("The minister came |under fire| for his remarks.", "under fire"),
        ("The council is |under fire| from angry parents.", "under fire"),
    ]
    questions = [
        "A new belief has |taken root| among the villagers.",
        "The start-up |went public| in 1999, and its shares doubled.",
        "The mayor has come |under fire| from critics over the budget.",
        "Such habits are slow to |take root| in our culture.",
    ]

    def example(text, task=""):
        left, phrase, right = text.split("|")
        return Example(Blank(left, right), phrase, task)

    learner = taught("FacebookAI/roberta-base", [example(*lesson) for lesson in lessons])
    guesses = learner.predict([example(text).blank for text in questions])
    assert [guess.phrase for (guess,) in guesses] == [example(text).phrase for text in questions]
