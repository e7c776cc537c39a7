"""ewc, lwf and o-lora: each one's defining property, and the runs that they make."""

import copy
import math
from random import Random
from statistics import fmean

import pytest
import torch

import clonetk
from clonetk.idioms.streams import STREAMS
from clonetk.learning.distributed import World
from clonetk.learning.finetune.trainee import Trainee
from clonetk.learning.saved.manifest import write_run_manifest
from clonetk.learning.strategies import STRATEGIES, choose_settings, strategy_named
from clonetk.learning.strategies.ewc import OnlineEwc
from clonetk.learning.training import Stopped
from frozen_models import cued_examples
from tiny_models import QUICK, saved_tensors, tiny_stream

EXAMPLES = cued_examples(4, seed=0)
FIRST, SECOND, THIRD = EXAMPLES[:4], EXAMPLES[4:8], EXAMPLES[8:]
STREAM = tiny_stream()
OPTIONS = {"ewc": {}, "lwf": {}, "o-lora": {"lora": 2}}


@pytest.fixture
def learner(tiny):
    def build(strategy, saved=None, **settings):
        given = {"model": tiny("flan"), "prompt": "", "lr": 0.01, "strategy": strategy}
        chosen = choose_settings(given | settings)
        made = strategy_named(chosen.strategy).build(chosen, World(torch.device("cpu")), saved)
        made.has_boundaries = True
        return made

    return build


def give_gradient(learner, monkeypatch, name, values):
    """Make the cross-entropy's gradient zero, but for the first entries of one weight."""

    def backward(terms):
        for weight in learner.weights.values():
            weight.grad = torch.zeros_like(weight)
        learner.weights[name].grad.view(-1)[: len(values)] = torch.tensor(values)

    monkeypatch.setattr(learner.trainee, "backward", backward)


def two_entries(ewc, monkeypatch):
    """Two entries of a weight, and what `ewc` follows when their gradient is given."""
    name, weight = next(iter(ewc.weights.items()))

    def followed(*values):
        give_gradient(ewc, monkeypatch, name, values)
        ewc.gradient([], Random(0))
        return weight.grad.view(-1)[:2].tolist()

    return weight.detach().view(-1)[:2], followed


def test_ewc_anchors_at_a_tasks_end_and_sums_the_tasks_fishers(learner, monkeypatch):
    ewc = learner("ewc", ewc_lambda=10.0)
    entries, followed = two_entries(ewc, monkeypatch)
    assert followed(1.0, 2.0) == [1, 2]
    entries += 5
    assert followed(3.0, -2.0) == [3, -2]
    ewc.end_task()
    entries += 0.5
    # F = (5, 4), so 2 · 10 · F · 0.5 is added, however long the task is.
    for _ in range(25):
        assert followed(2.0, 0.0) == pytest.approx([2 + 50, 40], rel=1e-4)
    ewc.end_task()
    entries -= 1
    # F = (5 + 4, 4 + 0): the penalty's own gradient stays out of it.
    assert followed(0.0, 0.0) == pytest.approx([-180, -80], rel=1e-4)


def test_without_boundaries_ewc_takes_ten_updates_for_a_task(learner, monkeypatch):
    ewc = learner("ewc", ewc_lambda=10.0)
    ewc.has_boundaries = False
    entries, followed = two_entries(ewc, monkeypatch)
    for _ in range(10):
        entries += 1
        assert followed(1.0, 2.0) == [1, 2]
    for _ in range(31):
        assert followed(0.0, 0.0) == [0, 0]
    entries += 0.5
    # Three later windows have not worn F = (1, 4) away.
    assert followed(0.0, 0.0) == pytest.approx([10, 40], rel=1e-4)


@pytest.mark.parametrize("kind", ["boundary", "no-boundary"])
@pytest.mark.parametrize("seed", range(3))
def test_ewc_protects_the_first_task_and_still_learns_the_last(learner, kind, seed):
    examples = cued_examples(28, seed)
    tasks = Random(seed).sample([examples[:28], examples[28:56], examples[56:]], 3)
    first, last = ([x for x in cued_examples(8, 9) if x.task == t[0].task] for t in tasks[::2])
    stream = [tasks[task].pop() for task in STREAMS[kind]([28] * 3, Random(seed))]

    def loss(made, held_out):
        return fmean(made.trainee.losses(list(map(made.item, held_out))))

    vanilla, ewc = learner("vanilla"), learner("ewc")
    ewc.has_boundaries, untaught = kind == "boundary", loss(ewc, last)
    for start in range(0, len(stream), 3):
        for made in (vanilla, ewc):
            made.learn(stream[start : start + 3], start)
    assert loss(ewc, first) < 0.7 * loss(vanilla, first)
    assert loss(ewc, last) < 0.8 * untaught


def test_ewc_plus_plus_has_a_running_fisher_over_its_largest_entry(learner, monkeypatch):
    ewc = learner("ewc", ewc_lambda=10.0, fisher_alpha=0.75, fisher_every=2)
    entries, followed = two_entries(ewc, monkeypatch)
    assert followed(1.0, 2.0) == [1, 2]
    entries += 5
    assert followed(1.0, -2.0) == [1, -2]
    # Now F = 0.75 (1, 4), and the anchor moves here.
    assert followed(0.0, 0.0) == [0, 0]
    entries += 0.5
    # 2 · 10 · (1/4, 1) · 0.5 is added, and stays out of the next Fisher.
    assert followed(4.0, 0.0) == pytest.approx([4 + 2.5, 10], rel=1e-4)
    # F = 0.75 (16/2, 0) + 0.25 (0.75, 3) = (6.1875, 0.75).
    assert followed(0.0, 0.0) == [0, 0]
    entries -= 1
    assert followed(0.0, 0.0) == pytest.approx([-20, -20 * 0.75 / 6.1875], rel=1e-4)


def test_lwf_softens_both_distributions(learner):
    lwf = learner("lwf", lwf_lambda=3.0)
    # At T = 2, (0.9, 0.1) becomes (3/4, 1/4), and (0.2, 0.8) becomes (1/3, 2/3).
    old, new = torch.tensor([[0.9, 0.1]]).log(), torch.tensor([[0.2, 0.8]]).log()
    expected = -3 * (3 / 4 * math.log(1 / 3) + 1 / 4 * math.log(2 / 3))
    assert lwf.old_loss(old, new).item() == pytest.approx(expected)


def test_lwf_distils_the_model_at_the_last_tasks_end(learner):
    lwf = learner("lwf", lwf_lambda=3.0, micro_batch=3)
    model = lwf.trainee.filler.model
    lwf.learn(FIRST, 0)
    assert not lwf.old
    old = copy.deepcopy(model)
    lwf.learn(SECOND[:2], 4)
    batch, loss = list(map(lwf.item, SECOND)), 0
    for item in batch:
        inputs = {"input_ids": torch.tensor([item.source]), "labels": torch.tensor([item.labels])}
        now, then = model(**inputs), (old(**inputs).logits[0] / 2).softmax(-1).detach()
        distilled = torch.nn.functional.cross_entropy(now.logits[0] / 2, then)
        loss += (now.loss + 3 * distilled) * len(item.labels)
    loss /= sum(len(item.labels) for item in batch)
    expected = torch.autograd.grad(loss, list(model.parameters()))
    lwf.gradient(batch, Random(0))
    torch.testing.assert_close(lwf.trainee.gradient(), list(expected), rtol=1e-3, atol=1e-5)


def test_o_lora_pushes_the_new_adapter_out_of_the_earlier_subspaces(learner, monkeypatch):
    made = learner("o-lora", lora=1)
    name, a = next(iter(made.weights.items()))

    def set_a(*values):
        a.detach().zero_()[0, :3] = torch.tensor(values)

    for earlier in [(1.0, 2.0, 0.0), (0.0, 1.0, 0.0)]:
        set_a(*earlier)
        made.end_task()
    give_gradient(made, monkeypatch, name, [10.0])
    # The overlaps are 3 − 2 > 0 and −1 < 0, so the slope is 0.5 ((1, 2, 0) − (0, 1, 0)).
    set_a(3.0, -1.0, 7.0)
    made.gradient([], Random(0))
    assert a.grad[0, :3].tolist() == [10.5, 0.5, 0]
    set_a(0.0, 0.0, 7.0)
    made.gradient([], Random(0))
    assert a.grad[0, :3].tolist() == [10, 0, 0]


@pytest.mark.parametrize("kind", ["flan", "gpt2"])
def test_o_lora_keeps_what_a_task_learned_and_starts_a_new_adapter(learner, tiny, kind):
    made = learner("o-lora", lora=2, model=tiny(kind))
    made.learn(FIRST, 0)
    batch = list(map(made.item, FIRST))
    logits, before = made.trainee.logits(batch), made.trainee.copy_weights()
    made.end_task()
    torch.testing.assert_close(made.trainee.logits(batch), logits, rtol=1e-4, atol=1e-4)
    assert not made.trainee.optimizer.state
    for name, weight in made.weights.items():
        if "lora_A" in name:
            assert torch.equal(made.earlier[name], before[name])
            assert not torch.equal(weight, before[name])
        else:
            assert not weight.any()


@pytest.mark.parametrize(
    ("cut", "expected"), [(False, [3, 5, "end", 4]), (True, [3, 1, "end", 4, "end", 4])]
)
def test_a_task_ends_after_the_update_that_holds_its_last_example(
    learner, monkeypatch, cut, expected
):
    lwf, events = learner("lwf", cut_batches=cut), []
    monkeypatch.setattr(lwf, "gradient", lambda batch, random: events.append(len(batch)) or batch)
    monkeypatch.setattr(lwf, "end_task", lambda: events.append("end"))
    lwf.learn(FIRST[:3], 0)
    lwf.learn(FIRST[3:] + SECOND, 3)
    lwf.learn(THIRD, 8)
    assert events == expected


def test_all_strategies_have_the_same_treatment(tiny, monkeypatch):
    steps, treatments = [], {}
    monkeypatch.setattr(Trainee, "step", lambda trainee: steps.append(trainee.lr))
    for strategy in STRATEGIES.keys() - {"analytic"}:
        steps.clear()
        options = {"model": tiny("flan"), "prompt": "", "checkpoints": 1}
        first = next(clonetk.train(tiny_stream(train=6, test=1), strategy=strategy, **options))
        names = ("lr", "batch_size", "weight_average", "max_grad_norm", "cut_batches")
        treatments[strategy] = [len(steps), *(first[f"setting_{name}"] for name in names)]
    assert treatments.pop("o-lora") == [3, 1e-2, 8, 0, 0, False]
    assert list(treatments.values()) == [[3, 1e-3, 8, 0, 0, False]] * 7


@pytest.mark.parametrize(("kind", "ends"), [("boundary", 2), ("no-boundary", 0)])
def test_train_tells_ewc_of_the_boundaries_that_there_are(tiny, monkeypatch, kind, ends):
    ended = []
    monkeypatch.setattr(OnlineEwc, "end_task", lambda ewc: ended.append(ewc))
    options = {**QUICK, "model": tiny("t5"), "strategy": "ewc", "checkpoints": 1}
    list(clonetk.train(tiny_stream(kind, train=8, test=1), **options))
    assert len(ended) == ends


@pytest.mark.parametrize("strategy", ["lwf", "o-lora"])
def test_a_stream_without_boundaries_is_refused(cli, strategy):
    for stream, message in [
        (tiny_stream("no-boundary"), "needs task boundaries, and this stream is no-boundary"),
        (tiny_stream("offline"), "this stream is offline"),
        ([*STREAM[1:], STREAM[0]], "line 48: --strategy"),
    ]:
        result = cli("train", "--strategy", strategy, stdin=stream)
        assert result.code and message in result.stderr


@pytest.mark.parametrize(
    ("strategy", "kind", "more"),
    [
        ("ewc", "bart", {}),
        ("ewc", "flan", {"lora": 2}),
        ("lwf", "bart", {}),
        ("lwf", "flan", {"lora": 2, "precision": "bf16"}),
        ("o-lora", "flan", {}),
        ("ewc", "llama", {"fisher_every": 2}),
        ("lwf", "gpt2", {"cut_batches": True}),
        ("o-lora", "gpt2", {}),
    ],
)
def test_a_stopped_run_resumes_exactly(tiny, tmp_path, strategy, kind, more):
    options = {**QUICK, **OPTIONS[strategy], **more, "strategy": strategy, "checkpoints": 1}
    options |= {"model": tiny(kind, 0.1), "batch_size": 4}
    unbroken = list(clonetk.train(STREAM, out=tmp_path / "a", **options))
    # The second stop is at step 24, just after the second boundary.
    for batches in (2, 4):
        stop = iter([False] * (batches - 1) + [True]).__next__
        with pytest.raises(Stopped):
            list(
                clonetk.train(STREAM, out=tmp_path / "b", resume=True, should_stop=stop, **options)
            )
    assert list(clonetk.train(STREAM, out=tmp_path / "b", resume=True, **options)) == unbroken
    ends = [saved_tensors(tmp_path / name) for name in "ab"]
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_what_a_later_run_takes_over(learner, tmp_path):
    later = {}
    for strategy, options in OPTIONS.items():
        first = learner(strategy, **options)
        for step, batch in enumerate([FIRST, SECOND, THIRD]):
            first.learn(batch, 4 * step)
        (tmp_path / strategy).mkdir()
        first.export(tmp_path / strategy)
        manifest = {"settings": first.settings.recorded(), "options": {}, "stream": "", "step": 12}
        manifest |= {"finished": True, "files": [], "checksums": {}, "prediction_bytes": 0}
        write_run_manifest(tmp_path / strategy, manifest, {})
        later[strategy] = learner(strategy, tmp_path / strategy, **options)
        if strategy == "ewc":
            torch.testing.assert_close(later["ewc"].fisher, first.fisher)
    assert later["ewc"].largest > 0
    torch.testing.assert_close(later["lwf"].old, later["lwf"].trainee.copy_weights())
    fresh = learner("o-lora", lora=2)
    assert {len(rows) for rows in later["o-lora"].earlier.values()} == {6}
    for name in later["o-lora"].earlier:
        assert not torch.equal(later["o-lora"].weights[name], fresh.weights[name])


def test_o_lora_needs_a_rank(cli):
    assert "--lora 8" in cli("train", "--strategy", "o-lora", "--lora", 0, stdin=STREAM).stderr


@pytest.mark.parametrize("ranks", [(0, 0), (0, 2), (2, 2), (2, 0)])
def test_ewc_says_when_it_goes_on_without_a_fisher(cli, tiny, tmp_path, ranks):
    flags = ["train", "--checkpoints", 1, "--strategy=ewc", "--prompt="]
    stream = tiny_stream(train=3, test=1)
    assert cli(
        *flags, "--model", tiny("t5"), "--lora", ranks[0], "--out", tmp_path, stdin=stream
    ).records
    later = cli(*flags, "--from", tmp_path, "--lora", ranks[1], stdin=stream)
    assert later.records
    assert ("this stream alone" in later.stderr) == any(ranks)


def test_o_lora_goes_on_from_a_run_without_lora():
    earlier = choose_settings({"lr": 0.5}).recorded()
    later = choose_settings({"strategy": "o-lora"}, earlier)
    assert (later.lora, later.lr) == (8, 0.5)
