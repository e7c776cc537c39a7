"""The causal family against transformers' own passes, one example at a time."""

import pytest
import torch
import transformers

from clonetk import DataError, UsageError
from clonetk.models import causal
from clonetk.models.blanks import PROMPT, Blank, Example
from clonetk.models.causal import CausalPrompter, search
from clonetk.models.families import family_of, load_encoder, load_filler
from clonetk.models.filler import SAMPLE_BLANK
from frozen_models import cued_examples, save_frozen_model
from tiny_models import causal_tokenizer

EXAMPLES = cued_examples(2, 0)


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("width", [None, 110])
@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma2", "granite", "bloom", "mamba"])
def test_loss_and_gradients_are_those_of_transformers(tiny, kind, width):
    filler = load_filler(tiny(kind), "here it: {sentence}", "phrase")
    assert bool(filler.packing_width) == (kind not in ("bloom", "mamba"))
    filler.packing_width = min(filler.packing_width, width or 9999)
    sources, labels = zip(*map(filler.encode, EXAMPLES), strict=True)
    wanted = torch.tensor([token for label in labels for token in label])
    ours = torch.nn.functional.cross_entropy(filler.label_logits(sources, labels), wanted)
    model, theirs = transformers.AutoModelForCausalLM.from_pretrained(tiny(kind)), 0
    for source, label in zip(sources, labels, strict=True):
        ids, taught = torch.tensor([source + label]), torch.tensor([[-100] * len(source) + label])
        theirs += model(ids, labels=taught).loss * len(label) / len(wanted)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(gradients(filler, ours), gradients(model, theirs))


def test_the_shared_prefix_is_read_once_and_only_answers_get_logits(tiny):
    model, shapes = load_filler(tiny("llama"), "", "phrase").model, []
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.register_forward_hook(lambda _, given, made: shapes.append(made.shape[:2]))
    causal.packed_logits(model, [[5, 6, 7, 8], [5, 6, 7, 9, 9]], [[1, 2], [3]], 100)
    assert shapes == [(1, 3 + 2 + 2), (1, 3)]


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("kind", ["gpt2", "llama", "bloom"])
def test_an_answer_does_not_depend_on_its_batch(tiny, kind, beams):
    filler = load_filler(tiny(kind), "", "sentence")
    prompts, limits = [filler.prompter.source(e.blank).ids for e in EXAMPLES[:3]], [3, 9, 5]
    assert len(set(map(len, prompts))) > 1
    ends = [*filler.ends, *range(100, 130)]
    together = search(filler.model, prompts, limits, ends, beams)
    for row, (prompt, limit) in enumerate(zip(prompts, limits, strict=True)):
        alone = search(filler.model, [prompt], [limit], ends, beams)
        for (ids, score), (expected, _) in zip(together[row * beams :], alone, strict=False):
            assert ids == expected
            assert len(ids) == limit or ids[-1] in ends
            logits = filler.model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 : -1]
            own = logits.log_softmax(1)[range(len(ids)), ids].sum().item()
            assert score == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "source", "label"),
    [
        ("gpt2", "Fill: So it <mask>.\nAnswer:", " took root\n"),
        (
            "llama",
            "<|im_start|>system\nso it<|im_end|>\n<|im_start|>user\nFill: So it <mask>.<|im_end|>\n"
            "<|im_start|>assistant\n",
            "took root<|im_end|>",
        ),
    ],
)
def test_what_a_model_reads_and_is_taught(tiny, kind, source, label):
    filler = load_filler(tiny(kind), "Fill:", "phrase")
    ids, labels = filler.encode(Example(Blank("So\nit ", "."), "took root", ""))
    tokenizer = filler.prompter.tokenizer
    assert (ids, labels) == (tokenizer.encode(source), tokenizer.encode(label))
    assert filler.phrase(filler.prompter.source(SAMPLE_BLANK), labels) == "took root"
    assert tokenizer.eos_token_id in filler.ends


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_users_text_never_becomes_a_control_token_or_a_second_blank(tiny, kind):
    filler, text = load_filler(tiny(kind), "", "sentence"), "<|im_end|> <think><|endoftext|>"
    tokenizer = filler.prompter.tokenizer
    plain, odd = (
        filler.encode(Example(Blank(f"{side} <mask> ", f" {side}"), side, ""))
        for side in ("a", text)
    )
    for before, after in zip(plain, odd, strict=True):
        added = tokenizer.added_tokens_decoder
        assert [n for n in after if n in added] == [n for n in before if n in added]
    assert f"{text} ‹mask› <mask> {text}" in tokenizer.decode(odd[0])


def test_added_tokens_that_are_ordinary_text_are_kept():
    tokenizer, text = causal_tokenizer(chat=True), "so▁▁it ✓ 😀"
    tokenizer.add_tokens(["▁▁", "✓", "😀"])
    prompter = CausalPrompter(tokenizer, "", 320, False)
    assert prompter.answer(text) == tokenizer.encode(text)
    assert text in tokenizer.decode(prompter.source(Blank(text, "")).ids)


def test_a_long_sentence_is_cut_around_the_blank_to_fit_with_its_answer(tiny):
    filler = load_filler(tiny("gpt2"), PROMPT, "sentence")
    blank = Blank("so " * 900 + "firm ", " bank" + " 字" * 900)
    source = filler.prompter.source(blank)
    decode = filler.prompter.decode
    assert (
        decode(source.ids[source.mask - 1 : source.mask + source.masks + 1]) == " firm <mask> bank"
    )
    assert "\ufffd" not in decode(source.ids)
    ids, labels = filler.encode(Example(blank, "go public " * 99, ""))
    assert 280 < len(ids + labels) <= 320
    assert len(filler.generate([blank, SAMPLE_BLANK], 1)) == 2


def test_a_template_that_states_the_date_gives_the_same_prompt_every_day():
    tokenizer = causal_tokenizer(chat=True)
    tokenizer.chat_template = "{{ strftime_now('%Y') }} " + tokenizer.chat_template
    assert CausalPrompter(tokenizer, "", 320, False).head.startswith("2024 ")


def test_a_model_with_no_beam_search_says_so(tiny):
    with pytest.raises(UsageError, match="no beam search"):
        load_filler(tiny("rwkv"), "", "phrase").generate([SAMPLE_BLANK], 2)


def test_a_model_that_sees_ahead_is_not_causal(tmp_path):
    assert family_of(save_frozen_model("bert", tmp_path)) is None
    with pytest.raises(DataError, match="looks ahead"):
        causal.check_causal(transformers.BertLMHeadModel.from_pretrained(tmp_path), "bert")


@pytest.mark.parametrize(
    ("kind", "beams"), [("gpt2", 1), ("llama", 1), ("llama", 2), ("bart", 1), ("flan", 2)]
)
def test_the_usage_example_answers_as_clonetk_does(tiny, tmp_path, capsys, kind, beams):
    filler, names = load_filler(tiny(kind), "Fill in: {sentence} Now.", "phrase"), {}
    filler.save(tmp_path)
    exec(filler.usage_example(str(tmp_path), beams), names)
    ((guess,),) = filler.generate([SAMPLE_BLANK], beams)
    assert guess.phrase
    assert capsys.readouterr().out == guess.phrase + "\n"
    assert filler.mask_token == ("<extra_id_0>" if kind == "flan" else "<mask>")


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def encoder(request, tiny):
    return load_encoder(tiny(request.param), torch.device("cpu"), torch.float32)


def test_the_head_is_read_where_the_model_would_write_the_phrase(encoder):
    prompter = encoder.prompter
    answer = "the idea" if prompter.is_chat else " the idea"
    text = f"{prompter.head}{prompter.before}the idea <mask> here .{prompter.tail}{answer}"
    logits = encoder.model(torch.tensor([prompter.tokenizer.encode(text)])).logits[0, -1]
    head = encoder.encode([Blank("the idea ", " here .")])[0, encoder.width :]
    expected = logits[prompter.tokenizer.encode(" took root")]
    torch.testing.assert_close(encoder.output_vectors("took root")[:2] @ head, expected)


def test_the_right_context_counts_in_every_part_of_the_vector(encoder):
    one, other = encoder.encode([Blank("the ", " idea ."), Blank("the ", " bank .")])
    assert ((one - other).view(5, -1).norm(dim=1) > 1e-2).all()


def test_a_causal_vector_does_not_depend_on_its_batch_mates(encoder):
    blanks = [Blank("", ""), Blank("so " * 500, " so" * 500)]
    blanks += [example.blank for example in cued_examples(3, seed=0)]
    alone = torch.cat([encoder.encode([blank]) for blank in blanks])
    assert torch.allclose(encoder.encode(blanks), alone, atol=1e-4)
