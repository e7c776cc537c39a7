"""All of the graphed pass but CUDA's own capture, for which `StandIn` serves."""

import copy
import gc
import weakref
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import transformers

from clonetk import DataError, FineTuner, cross_entropy
from clonetk.learning.distributed import World
from clonetk.learning.finetune import graphs
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.models.blanks import Blank
from clonetk.models.devices import batch_tokens, foreach_groups, repeatable
from frozen_models import cued_examples
from graph_stand_in import Reads, StandIn
from tiny_models import FINE_TUNING

EXAMPLES = cued_examples(3, seed=0)
BATCHES = [EXAMPLES[:3], EXAMPLES[3:6], EXAMPLES[6:]]
CPU = torch.device("cpu")


class Plugin(FineTuner):
    pass


@pytest.fixture
def learner(tiny, monkeypatch):
    def build(strategy="vanilla", kind="flan", dropout=0.0, recorder=StandIn, of=None, **more):
        monkeypatch.setattr(
            "clonetk.learning.finetune.trainee.RECORDERS", {"cpu": recorder} if recorder else {}
        )
        monkeypatch.setitem(graphs.RECORDERS, "cpu", recorder)
        given = {"model": tiny(kind, dropout), "prompt": "", "optimizer": "sgd", "batch_size": 4}
        settings = choose_settings({**given, "strategy": strategy, **more})
        made = (of or strategy_named(strategy)).build(settings, World(CPU), None)
        made.has_boundaries = True
        return made

    return build


def taught(made, batches=BATCHES, step=0):
    for place, batch in enumerate(batches):
        made.learn(batch, step + 3 * place)
    return made


def terms(made, place=0):
    return cross_entropy(list(map(made.item, BATCHES[place])))


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def same_weights(one, other):
    return torch.equal(flat(one.weights.values()), flat(other.weights.values()))


@pytest.mark.parametrize(
    ("strategy", "kind", "more"),
    [
        ("er", "flan", {"micro_batch": 4, "max_grad_norm": 0.5}),
        ("er-mir", "t5", {"replay_size": 2}),
        ("agem", "bart", {}),
        ("der++", "llama", {}),
        ("ewc", "gpt2", {"ewc_lambda": 10.0}),
        ("lwf", "flan", {}),
        ("o-lora", "flan", {}),
        ("vanilla", "gemma2", {}),
    ],
)
def test_graphs_give_the_plain_gradient(learner, strategy, kind, more):
    found = []
    for recorder in (None, StandIn):
        made, followed = learner(strategy, kind, recorder=recorder, **more), []
        made.trainee.optimizer.register_step_pre_hook(
            lambda *_, made=made, to=followed: to.append(flat(made.trainee.present_gradient()))
        )
        found.append([followed, taught(made).updates[0].loss])
    assert made.trainee._graphs._checked
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("strategy", [*FINE_TUNING, "ewc", "lwf", "o-lora"])
def test_an_update_reads_from_the_device_once(learner, strategy, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_GRAPHS", 0)
    more = {"er-mir": {"replay_size": 2}, "ewc": {"fisher_every": 2}}.get(strategy, {})
    made = taught(learner(strategy, max_grad_norm=0.5, **more), BATCHES[:2])
    with Reads() as reads:
        made.learn(BATCHES[1], 6)
    assert reads.count == 1


def test_a_cpu_computes_only_the_products_that_are_used(learner):
    dots = learner(recorder=None).trainee.dots(([torch.ones(3)],) * 2, (None, None))
    assert next(dots) == 3


def test_the_result_does_not_depend_on_when_graphs_are_made(learner, monkeypatch):
    options = {"strategy": "er", "dropout": 0.2, "precision": "bf16"}
    unbroken = taught(learner(**options), BATCHES[:2])
    resumed = learner(**options)
    resumed.restore(copy.deepcopy(unbroken.state()))
    assert same_weights(taught(unbroken, BATCHES[2:], 6), taught(resumed, BATCHES[2:], 6))
    assert resumed.trainee._graphs._checked
    monkeypatch.setattr(graphs, "MOST_GRAPHS", 0)
    assert same_weights(taught(learner(**options)), unbroken)


def test_a_gradient_outlives_the_next_backward(learner):
    for of, take in [(None, lambda t: t.gradient()), (Plugin, lambda t: [t.parameters[0].grad])]:
        made = learner(of=of)
        made.trainee.backward(terms(made))
        views = [part.view(-1) for part in take(made.trainee)]
        views[0].mul_(2)
        assert torch.equal(views[0], made.trainee.parameters[0].grad.view(-1))
        before = flat(views)
        made.trainee.backward(terms(made, 1))
        assert torch.equal(flat(views), before)


def test_a_graph_follows_using_weights_and_keeps_the_gradient(learner):
    made = learner()
    trainee, items = made.trainee, list(map(made.item, BATCHES[0]))
    old, before = trainee.copy_weights(), trainee.losses(items)
    taught(made, BATCHES[:1])
    trainee.backward(terms(made))
    gradient = flat(trainee.present_gradient())
    assert trainee.losses(items) != before
    with trainee.using_weights(old):
        assert trainee.losses(items) == before
    assert torch.equal(flat(trainee.gradient()), gradient)


class Refusing(StandIn):
    def capture(self, work):
        raise RuntimeError("operation not permitted when stream is capturing\nand advice")


class Full(StandIn):
    def capture(self, work):
        raise torch.OutOfMemoryError("CUDA out of memory")


class Wrong(StandIn):
    def capture(self, work):
        replay, outputs = super().capture(work)
        return lambda: (replay(), replay()), outputs


@pytest.mark.parametrize(
    ("recorder", "reason"),
    [(Refusing, "capturing."), (Full, "too little memory"), (Wrong, "other numbers")],
)
def test_a_failed_graph_leaves_the_packed_result(learner, caplog, recorder, reason):
    made = taught(learner(dropout=0.2, recorder=recorder), BATCHES[:2])
    assert same_weights(made, taught(learner(dropout=0.2, recorder=None), BATCHES[:2]))
    assert caplog.text.count("without CUDA graphs") == 1
    assert reason in caplog.text


def test_a_model_that_routes_by_its_data_goes_without_graphs(learner):
    assert taught(learner(kind="mixtral"), BATCHES[:1]).trainee._graphs is None


class Tight(StandIn):
    def capture(self, work):
        if self.outputs:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().capture(work)


def test_only_graphs_that_keep_pushing_each_other_out_are_given_up(learner, monkeypatch):
    monkeypatch.setattr(graphs, "_MOST_RESTARTS", 1)
    made = learner(recorder=Tight)
    for rows in (1, 2, 4, 1):
        made.trainee.losses(list(map(made.item, EXAMPLES[:rows])))
        assert made.trainee._graphs
    made.trainee.losses(list(map(made.item, EXAMPLES[:2])))
    assert made.trainee._graphs is None


def test_graphs_make_room_for_each_other(learner):
    gradients = []
    for recorder in (StandIn, Tight):
        made = learner(dropout=0.2, recorder=recorder, micro_batch=2)
        with made.trainee.seeded(1):
            made.trainee.backward(terms(made))
        gradients.append(flat(made.trainee.gradient()))
    assert len(made.trainee._graphs._graphs) == 1
    assert torch.equal(*gradients)


def test_a_weight_that_a_plug_in_replaces_is_followed(learner):
    made = learner(of=Plugin)
    items = list(map(made.item, BATCHES[0]))
    before = made.trainee.losses(items)
    for weight in made.weights.values():
        weight.data = weight.data * 0.5
    assert made.trainee.losses(items) != pytest.approx(before)


def test_a_sentence_too_long_for_a_rectangle_takes_the_packed_pass(learner):
    made = learner(kind="bart")
    item = replace(made.item(EXAMPLES[0]), source=[5] * 150)
    assert made.trainee.losses([item]) == learner(kind="bart", recorder=None).trainee.losses([item])
    assert not made.trainee._graphs._checked


def test_graphs_go_with_their_learner(learner):
    made = taught(learner(), BATCHES[:1])
    held = weakref.ref(made.trainee._graphs)
    del made
    gc.collect()
    assert held() is None


def test_a_loss_that_was_left_unread_stops_a_save(learner):
    made = learner(recorder=None)
    made.trainee.backward(cross_entropy([made.item(EXAMPLES[0])], torch.inf))
    with pytest.raises(DataError, match="diverged"):
        made.state()


def test_buckets():
    sizes = [1, 3, 5, 9, 17, 25, 33, 49, 65, 97, 129]
    assert [graphs._bucket(n, 1) for n in sizes] == [1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192]
    assert graphs._bucket(5, 32) == 32


def test_a_gpu_takes_tensors_in_groups_of_bounded_size():
    tensors = [torch.empty(2**25, device="meta")] * 5
    assert list(foreach_groups(tensors)) == [slice(0, 2), slice(2, 4), slice(4, 5)]


def test_deterministic_algorithms_end_with_their_block():
    with pytest.raises(KeyError), repeatable(torch.device("cuda"), strict=True):
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.is_deterministic_algorithms_warn_only_enabled()
        raise KeyError
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory


@pytest.mark.parametrize(
    ("dtype", "free", "scores", "tokens"),
    [
        (torch.bfloat16, 50e9, False, 2**16),
        (torch.bfloat16, 50e9, True, 2**15),
        (torch.float32, 50e9, False, 2**15),
        (torch.float32, 0, False, 256),
    ],
)
def test_a_batch_takes_at_most_half_of_a_gpus_free_memory(monkeypatch, dtype, free, scores, tokens):
    """At T0-3B's shape, a token is reckoned at 163,840 numbers."""
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 80e9))
    config = transformers.T5Config(d_model=2048, num_layers=24)
    model = SimpleNamespace(device=torch.device("cuda"), dtype=dtype, config=config)
    assert batch_tokens(model, on_cpu=1, keeps_scores=scores) == tokens


def test_generation_halves_a_batch_that_does_not_fit(learner, monkeypatch):
    made = learner(recorder=None)
    monkeypatch.setattr(made.trainee.filler, "_limit", lambda source: 3)
    blanks, search = [Blank("the " * n, ".") for n in range(5)], made.trainee.filler.search
    expected = [best.phrase for (best,) in made.predict(blanks)]

    def tight(sources, beams):
        if len(sources) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return search(sources, beams)

    monkeypatch.setattr(made.trainee.filler, "search", tight)
    assert [best.phrase for (best,) in made.predict(blanks)] == expected
