import copy
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch

from clonetk.learning.distributed import World
from clonetk.learning.finetune.learner import Reservoir
from clonetk.learning.finetune.losses import cross_entropy, logit_distance
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.models.seq2seq import model_inputs, padded
from frozen_models import cued_examples

EXAMPLES = cued_examples(16, seed=0)
FIRST, SECOND = EXAMPLES[:16], EXAMPLES[16:32]


@pytest.fixture
def learner(tiny):
    def build(strategy, dropout=0.0, taught=FIRST, **settings):
        given = {"model": tiny("flan", dropout), "prompt": "", "lr": 0.01, "batch_size": 4}
        chosen = choose_settings({**given, "strategy": strategy, **settings})
        made = strategy_named(chosen.strategy).build(chosen, World(torch.device("cpu")), None)
        for start in range(0, len(taught), 4):
            made.learn(taught[start : start + 4], start)
        return made

    return build


def plain(model, items):
    """transformers' own padded pass, as the reference."""
    labels = padded([item.labels for item in items], -100, "cpu")
    return model(**model_inputs(model, [item.source for item in items]), labels=labels)


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def gradient_of(loss, model):
    return flat(torch.autograd.grad(loss, list(model.parameters())))


def test_the_reservoir_is_uniform():
    kept = Counter()
    for seed in range(6000):
        memory, random = Reservoir(3), Random(seed)
        for start in range(0, 12, 4):
            memory.offer(range(start, start + 4), random)
        assert len(set(memory.items)) == 3
        kept.update(memory.items)
    # 1,500 each, with a deviation of 34. One off in the bound would move the first by 136 or more.
    assert all(abs(kept[item] - 1500) < 100 for item in range(12))


def test_er_replays_only_what_came_before(learner, monkeypatch):
    er, seen = learner("er", taught=[], replay_step="joint"), []
    backward = er.trainee.backward
    monkeypatch.setattr(er.trainee, "backward", lambda t: seen.append(t) or backward(t))
    er.learn(FIRST[:4], 0)
    er.learn(SECOND[:4], 4)
    first, second = ([term.item.example for term in terms] for terms in seen)
    assert first == FIRST[:4]
    assert second[:4] == SECOND[:4]
    assert set(second[4:]) == set(FIRST[:4])


@pytest.mark.parametrize("optimizer", ["adamw", "adafactor", "sgd"])
def test_mir_picks_the_most_interfered_and_leaves_no_trace(learner, optimizer):
    mir = learner("er-mir", optimizer=optimizer)
    batch, candidates = list(map(mir.item, SECOND[:4])), mir.memory.items
    model, real = copy.deepcopy((mir.trainee.filler.model, mir.trainee.optimizer))
    before = [plain(model, [item]).loss.item() for item in candidates]
    plain(model, batch).loss.backward()
    real.step()
    rises = [plain(model, [i]).loss.item() - was for i, was in zip(candidates, before, strict=True)]
    expected = [i for i, rise in zip(candidates, rises, strict=True) if rise >= sorted(rises)[-4]]

    state = copy.deepcopy(mir.state())
    assert mir.most_interfered(batch, candidates) == expected
    torch.testing.assert_close(mir.state().tensors, state.tensors, rtol=0, atol=0)
    assert mir.state().values == state.values


def test_mir_scores_as_many_candidates_as_asked_without_dropout(learner, monkeypatch):
    mir, scored = learner("er-mir", dropout=0.3, candidates=9), []
    losses = mir.trainee.losses
    assert losses(mir.memory.items) == losses(mir.memory.items)
    losses = mir.trainee.unread_losses
    monkeypatch.setattr(mir.trainee, "unread_losses", lambda i: scored.append(len(i)) or losses(i))
    mir.learn(SECOND[:4], 16)
    assert scored == [9, 9]


def test_agem_projects_the_whole_gradient_and_only_when_it_opposes_memory(learner):
    agem, opposed = learner("agem", taught=FIRST * 3, memory=8, replay_size=8), []
    model = agem.trainee.filler.model
    for start in range(0, len(EXAMPLES), 4):
        batch = list(map(agem.item, EXAMPLES[start : start + 4]))
        g = gradient_of(plain(model, batch).loss, model)
        r = gradient_of(plain(model, agem.memory.items).loss, model)
        agem.gradient(batch, Random(0))
        followed = flat(agem.trainee.gradient())
        opposed.append(bool(g @ r < 0))
        expected = g - (g @ r) / (r @ r) * r if opposed[-1] else g
        torch.testing.assert_close(followed, expected, rtol=1e-3, atol=1e-5)
        assert followed @ r >= -1e-5 * followed.norm() * r.norm()
        agem.trainee.step()
    assert set(opposed) == {True, False}


def test_derpp_stores_few_logits_and_follows_its_three_terms(learner):
    der = learner("der++", taught=[], alpha=0.3, beta=0.7)
    model, batch = der.trainee.filler.model, list(map(der.item, SECOND[:4]))
    arrival = plain(model, [der.item(FIRST[0])]).logits[0].detach()
    der.learn(FIRST[:1], 0)
    (old,) = der.memory.items
    ids, stored = torch.tensor(old.logits.ids), torch.tensor(old.logits.values)
    assert ids.shape == (len(old.labels), 32)
    assert ids[:, 0].tolist() == old.labels
    torch.testing.assert_close(stored, arrival.gather(1, ids))

    replayed = plain(model, [old])
    distance = (replayed.logits[0].gather(1, ids) - stored).square().mean()
    expected = gradient_of(plain(model, batch).loss + 0.3 * distance + 0.7 * replayed.loss, model)
    der.gradient(batch, Random(0))
    torch.testing.assert_close(flat(der.trainee.gradient()), expected, rtol=1e-3, atol=1e-5)
    assert logit_distance(batch) == []


def test_micro_batches_leave_the_gradient_as_it_is(learner):
    gradients = []
    for size in (None, 3):
        made = learner("vanilla", taught=[], micro_batch=size)
        made.trainee.backward(cross_entropy(list(map(made.item, EXAMPLES[12:20]))))
        gradients.append(flat(made.trainee.gradient()))
    torch.testing.assert_close(*gradients)


def test_lora_adapts_every_linear_layer_and_nothing_else(learner):
    names = learner("vanilla", lora=2, taught=[]).trainee.named
    assert all("lora_" in name for name in names)
    assert {name.split(".")[-4] for name in names} == {"q", "k", "v", "o", "wi_0", "wi_1", "wo"}


@pytest.mark.parametrize("strategy", ["vanilla", "er", "er-mir", "agem", "der++"])
def test_an_update_reports_the_cross_entropy_of_its_own_batch(learner, strategy):
    made = learner(strategy, micro_batch=3)
    expected = plain(made.trainee.filler.model, list(map(made.item, SECOND[:4]))).loss.item()
    made.learn(SECOND[:4], 16)
    assert made.updates == [(20, SECOND[:4], pytest.approx(expected, rel=1e-5))]


def test_boundaries_fall_between_groups(learner, monkeypatch):
    made, ended = learner("lwf", taught=[], cut_batches=True), []
    monkeypatch.setattr(made, "end_task", lambda: ended.append(len(made.updates)))
    made.learn([replace(x, task=str(n), group=str(n // 3)) for n, x in enumerate(FIRST[:4])], 0)
    assert ended == [1]
    assert [update.step for update in made.updates] == [3, 4]
