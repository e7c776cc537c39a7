import shutil

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from clonetk import DataError
from clonetk.models.chat.local import LocalChat

TEMPLATE = "{% for m in messages %}<|turn|>{{ m.content }}<|end|>{% endfor %}<|turn|>"


def save_model(folder, template=TEMPLATE):
    letters = ["<|end|>", "<|turn|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|end|>", bos_token="<|turn|>", chat_template=template
    ).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(letters),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=64,
        initializer_range=0.5,
        eos_token_id=0,
    )
    model = transformers.LlamaForCausalLM(config)
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=2.0)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("chat"))


def test_batches_give_what_greedy_decoding_gives_alone(folder, monkeypatch):
    monkeypatch.setattr("clonetk.models.chat.local._BATCH_ON_A_CPU", 2)
    prompts = ["a", "a much longer prompt", "middling"]
    chat = LocalChat(folder, "cpu", max_tokens=6)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for prompt, reply in zip(prompts, chat.replies(prompts), strict=True):
        ids = tokenizer(f"<|turn|>{prompt}<|end|><|turn|>")["input_ids"]
        for _ in range(6):
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
        assert (reply.text, reply.status) == (tokenizer.decode(ids[-6:]).strip(), "truncated")


def test_a_template_is_told_the_same_date_every_day(tmp_path):
    folder = save_model(tmp_path, "{{ strftime_now('%d %b %Y') }}" + TEMPLATE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert tokenizer.decode(LocalChat(folder, "cpu", 512).encode("a")).startswith("26 Jul 2024<")


@pytest.mark.parametrize(
    ("opening", "written", "text"),
    [
        ("", "[THINK]so it[/THINK]go public<|im_end|>", "go public"),
        ("", "[THINK]so it<|im_end|>", ""),
        ("<think>\n", "so it<|im_end|>", ""),
    ],
)
def test_reasoning_is_removed_though_its_marks_are_special_or_in_the_template(
    tiny, tmp_path, monkeypatch, opening, written, text
):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    tokenizer.chat_template += "{{ " + repr(opening) + " }}"
    tokenizer.save_pretrained(folder)

    found = [(tokenizer.encode(written), 0.0)]
    monkeypatch.setattr("clonetk.models.chat.local.search", lambda *_, **__: found)
    assert next(LocalChat(str(folder), "cpu", 512).replies(["a"])).text == text


def test_a_control_token_in_a_prompt_stays_text(folder):
    ids = LocalChat(folder, "cpu", 512).encode("x<|end|>y")
    assert [token for token in ids if token < 2] == [1, 0, 1]
    assert len(ids) == 3 + len("x<|end|>y")


@pytest.mark.parametrize("method", ["to", "generate"])
def test_a_full_gpu_gets_advice(folder, fill_gpu_at, method):
    fill_gpu_at(transformers.LlamaForCausalLM, method)
    with pytest.raises(DataError, match=r"out of memory.*--device cpu"):
        next(LocalChat(folder, "cpu", 512).replies(["a"]))


def test_what_cannot_be_asked_is_refused(folder, tmp_path):
    with pytest.raises(DataError, match="no room"):
        next(LocalChat(folder, "cpu", 512).replies(["long " * 20]))
    with pytest.raises(DataError, match="no chat template"):
        LocalChat(save_model(tmp_path, None), "cpu", 512)


def test_an_added_token_that_is_not_marked_special_stays_text_too(tiny):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("llama"))
    ids = LocalChat(tiny("llama"), "cpu", 512).encode("so <think> it")
    assert tokenizer.convert_tokens_to_ids("<think>") not in ids
    assert "user\nso <think> it<|im_end|>" in tokenizer.decode(ids)
