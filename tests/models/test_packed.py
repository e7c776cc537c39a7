from types import SimpleNamespace

import pytest
import torch
import transformers

from clonetk.models import packed
from clonetk.models.blanks import PROMPT, Blank, Example
from clonetk.models.families import load_filler
from clonetk.models.packed import PackedT5, dropout, flatten
from clonetk.models.seq2seq import model_inputs, padded

EXAMPLES = [
    Example(Blank("the idea ", " soon ."), "took root", ""),
    Example(Blank("", ""), "under heavy fire", ""),
    Example(Blank("then the firm and a bank and the shares here ", " ."), "went public", ""),
    Example(Blank("It went ", " and nobody could make it stop."), "on and on and on", ""),
]
MODELS = [
    *("t5", "flan", "mt5", "bart"),
    pytest.param("google/flan-t5-small", marks=pytest.mark.pretrained),
]


def placed(name, prompt="", target="phrase"):
    filler = load_filler(name, prompt, target)
    filler.place(torch.device("cpu"))
    return filler


def batch(filler):
    return tuple(zip(*map(filler.encode, EXAMPLES), strict=True))


def loss_of(filler):
    sources, labels = batch(filler)
    logits = filler.label_logits(sources, labels)
    return torch.nn.functional.cross_entropy(logits, flatten(labels, "cpu"))


@pytest.mark.parametrize("name", MODELS)
def test_loss_and_gradients_equal_the_padded_computation(tiny, name):
    name = name if "/" in name else tiny(name)
    filler = placed(name, PROMPT)
    sources, labels = batch(filler)
    assert filler.packed
    ours = loss_of(filler)
    ours.backward()

    plain = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    theirs = plain(**model_inputs(plain, sources), labels=padded(labels, -100, "cpu")).loss
    theirs.backward()

    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-5)
    assert len(list(filler.parameters())) == len(list(plain.parameters()))
    for mine, reference in zip(filler.model.parameters(), plain.parameters(), strict=True):
        assert (mine.grad - reference.grad).norm() <= 1e-3 * reference.grad.norm() + 1e-6


@pytest.mark.parametrize("target", ["phrase", "sentence"])
@pytest.mark.parametrize("name", MODELS)
def test_greedy_decoding_equals_generate(tiny, name, target):
    filler = placed(name if "/" in name else tiny(name), PROMPT, target)
    sources = [filler.prompter.source(example.blank) for example in EXAMPLES]
    ours = filler.write(sources, 1)
    assert filler.packed
    filler.packed = None
    theirs = filler.write(sources, 1)
    for ((ids, score),), ((their_ids, their_score),) in zip(ours, theirs, strict=True):
        assert ids == their_ids
        assert score == pytest.approx(their_score, abs=1e-3)


def test_rows_that_end_early_do_not_disturb_the_others(tiny):
    filler = placed(tiny("bart"))
    network, (sources, _), limits = filler.packed, batch(filler), [2, 9, 4, 6]
    with torch.no_grad():
        together = network.greedy(sources, limits)
        alone = [network.greedy([s], [n])[0] for s, n in zip(sources, limits, strict=True)]
    assert [ids for ids, _ in together] == [ids for ids, _ in alone]
    assert [score for _, score in together] == pytest.approx([s for _, s in alone], abs=1e-4)


@pytest.mark.parametrize("kind", ["flan", "bart", "mbart"])
def test_gradient_checkpointing_repeats_the_same_dropout(tiny, kind):
    gradients = []
    for recompute in (False, True):
        filler = placed(tiny(kind, 0.2))
        torch.manual_seed(1)
        if recompute:
            filler.enable_checkpointing()
        loss_of(filler.train()).backward()
        gradients.append([weight.grad for weight in filler.model.parameters()])
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("kind", ["flan", "bart"])
def test_dropout_acts_in_training_alone(tiny, kind):
    filler = placed(tiny(kind, 0.2))
    assert loss_of(filler) == loss_of(filler)
    assert loss_of(filler.train()) != loss_of(filler)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    result = dropout(torch.ones(250_001, 3), 0.1)
    assert (result == 0).float().mean(0).tolist() == pytest.approx([0.1] * 3, abs=0.003)
    assert result.unique().tolist() == pytest.approx([0, 1 / 0.9], rel=1e-4)


@pytest.mark.parametrize("fault", ["hidden", "wrong", "raises"])
def test_a_packed_pass_that_misreads_the_model_is_not_used(tiny, monkeypatch, caplog, fault):
    expected = loss_of(placed(tiny("t5")))

    def misreading(model):
        config, model.config = model.config, SimpleNamespace(**vars(model.config))
        if fault == "wrong":
            model.config.scale_decoder_outputs = False
        else:
            delattr(model.config, "scale_decoder_outputs" if fault == "hidden" else "num_heads")
        try:
            return PackedT5(model)
        finally:
            model.config = config

    monkeypatch.setitem(packed._PACKED, "t5", misreading)
    filler = placed(tiny("t5"))
    assert filler.packed is None
    assert ("fails" if fault == "raises" else "gives other logits") in caplog.text
    torch.testing.assert_close(loss_of(filler), expected)


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_the_check_is_silent_and_draws_no_random_numbers(tiny, caplog, kind):
    filler, before = load_filler(tiny(kind, 0.2), "", "phrase"), torch.get_rng_state()
    filler.place(torch.device("cpu"))
    assert filler.packed
    assert torch.equal(torch.get_rng_state(), before)
    assert not caplog.text


@pytest.mark.parametrize("kind", ["flan", "bart"])
def test_it_decodes_with_bf16_weights(tiny, kind):
    filler = load_filler(tiny(kind), "", "phrase", dtype=torch.bfloat16)
    sources = [filler.prompter.source(example.blank) for example in EXAMPLES]
    fast = packed.checked_packed(filler.model, filler._padded_logits)
    with torch.no_grad():
        written = fast.greedy([source.ids for source in sources], [3] * len(sources))
        for source, (ids, score) in zip(sources, written, strict=True):
            own = filler._padded_logits([source.ids], [ids]).float().log_softmax(1)
            assert score == pytest.approx(float(own.amax(1).sum()), abs=0.1)


def test_other_devices_use_the_models_own_pass(tiny):
    filler = load_filler(tiny("t5"), "", "phrase")
    filler.place(torch.device("meta"))
    assert filler.packed is None
