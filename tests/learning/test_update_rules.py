"""Clipping, the moving average and replay's own step, each against plain torch."""

import copy

import pytest
import torch

import clonetk
from clonetk.core import UsageError
from clonetk.learning.distributed import World
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.models.seq2seq import model_inputs, padded
from frozen_models import cued_examples
from tiny_models import QUICK, saved_tensors, tiny_stream

EXAMPLES = cued_examples(16, seed=0)
PLAIN = {"prompt": "", "optimizer": "sgd", "lr": 0.1, "max_grad_norm": 0, "weight_average": 0}


@pytest.fixture
def learner(tiny):
    def build(**settings):
        chosen = choose_settings({**PLAIN, "model": tiny("flan"), "batch_size": 4, **settings})
        return strategy_named(chosen.strategy).build(chosen, World(torch.device("cpu")), None)

    return build


def loss_of(model, items):
    labels = padded([item.labels for item in items], -100, "cpu")
    return model(**model_inputs(model, [item.source for item in items]), labels=labels).loss


def sgd_step(model, items, limit=float("inf")):
    model.zero_grad()
    loss_of(model, items).backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), limit)
    torch.optim.SGD(model.parameters(), 0.1).step()
    return norm


def assert_same_weights(made, model):
    torch.testing.assert_close(made.weights, dict(model.named_parameters()), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("limit", "is_reached"), [(0.05, True), (1000, False)])
def test_the_whole_gradient_is_clipped_as_torch_clips_it(learner, limit, is_reached):
    made = learner(max_grad_norm=limit)
    model = copy.deepcopy(made.trainee.filler.model)
    made.learn(EXAMPLES[:4], 0)
    assert (sgd_step(model, list(map(made.item, EXAMPLES[:4])), limit) > limit) == is_reached
    assert_same_weights(made, model)


@pytest.mark.parametrize("replay_step", ["separate", "joint"])
def test_replay_is_a_second_step_or_part_of_the_first(learner, replay_step):
    er = learner(strategy="er", replay_step=replay_step)
    model = copy.deepcopy(er.trainee.filler.model)
    old, new = (list(map(er.item, EXAMPLES[start : start + 4])) for start in (0, 20))
    er.learn(EXAMPLES[:4], 0)
    er.learn(EXAMPLES[20:24], 4)
    for items in [old, new, old] if replay_step == "separate" else [old, new + old]:
        sgd_step(model, items)
    assert_same_weights(er, model)


def test_mir_replays_what_its_real_step_harmed_most(learner):
    mir = learner(strategy="er-mir", replay_size=2, replay_step="separate")
    mir.learn(EXAMPLES[:8], 0)
    model, stored = copy.deepcopy(mir.trainee.filler.model), list(mir.memory.items)
    before = [loss_of(model, [item]).item() for item in stored]
    sgd_step(model, list(map(mir.item, EXAMPLES[20:24])))
    rises = [loss_of(model, [item]).item() - was for item, was in zip(stored, before, strict=True)]
    sgd_step(model, [stored[place] for place in torch.tensor(rises).topk(2).indices])
    mir.learn(EXAMPLES[20:24], 8)
    assert_same_weights(mir, model)


# At a reach of 1/2, the second update counts for 2/3, and the third for 1/2.
@pytest.mark.parametrize(("reach", "shares"), [(1, [2, 2, 2]), (0.5, [1, 2, 3])])
def test_the_average_predicts_and_is_saved_but_does_not_train(learner, tmp_path, reach, shares):
    averaged, plain, history = learner(weight_average=reach), learner(), []
    blanks = [example.blank for example in EXAMPLES[::8]]
    for start in (0, 20, 40):
        for made in (averaged, plain):
            made.learn(EXAMPLES[start : start + 4], start)
        guesses = averaged.predict(blanks)
        history.append(plain.trainee.copy_weights())
    torch.testing.assert_close(averaged.weights, plain.weights, rtol=0, atol=0)

    with torch.no_grad():
        for name, weight in plain.weights.items():
            weight.copy_(sum(n * one[name] for n, one in zip(shares, history, strict=True)) / 6)
    scores = [guess.score for (guess,) in plain.predict(blanks)]
    assert [guess.score for (guess,) in guesses] == pytest.approx(scores, abs=1e-3)
    for made, name in [(averaged, "averaged"), (plain, "plain")]:
        (tmp_path / name).mkdir()
        made.export(tmp_path / name)
    torch.testing.assert_close(*(saved_tensors(tmp_path / name) for name in ("averaged", "plain")))


@pytest.mark.parametrize("more", [{"weight_average": 2}, {"strategy": "o-lora"}])
def test_an_average_that_has_no_meaning_is_refused(tiny, more):
    options = {**QUICK, "model": tiny("t5"), "weight_average": 0.2, **more}
    with pytest.raises(UsageError, match="average"):
        list(clonetk.train(tiny_stream(), **options))
