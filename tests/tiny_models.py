"""Tiny random models with real kinds of tokenizer, and a stream that they can learn."""

import random
import string

import torch
import transformers
from safetensors.torch import load_file
from tokenizers.pre_tokenizers import ByteLevel

from frozen_models import FILLER, IDIOMS, cued_examples

FINE_TUNING = ("vanilla", "er", "er-mir", "agem", "der++")
WORDS = sorted({*" ".join(" ".join((*f, cues)) for f, cues in IDIOMS.values()).split(), *FILLER})
# A short prompt, since these tokenizers spell out most words.
QUICK = {"prompt": "", "lr": 0.01, "device": "cpu"}
CHAT_TEMPLATE = (
    "<|im_start|>system\nso it<|im_end|>\n{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_HEADS = {"num_attention_heads": 2, "max_position_embeddings": 320}
_LLAMA = {**_HEADS, "num_key_value_heads": 1, "intermediate_size": 48}
CAUSAL = {
    "gpt2": _HEADS,
    "llama": _LLAMA,
    "gemma2": {**_LLAMA, "head_dim": 16, "final_logit_softcapping": 1.0, "sliding_window": 40},
    "granite": {**_LLAMA, "logits_scaling": 4.0},
    "mixtral": {**_LLAMA, "num_local_experts": 2},
    "bloom": {"num_attention_heads": 2},
    "mamba": {"state_size": 4},
    "rwkv": {},
}


def t5_tokenizer():
    pieces = ["▁", *(f"▁{word}" for word in WORDS), *string.ascii_letters, *"0123456789.,:/_>"]
    masks = [(f"<extra_id_{n}>", 0.0) for n in (2, 1, 0)]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((p, -2.0) for p in pieces), *masks]
    return transformers.T5Tokenizer(vocab=vocab, extra_ids=3)


def bart_tokenizer():
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    merges = dict.fromkeys((f"Ġ{w[:n]}", w[n]) for w in WORDS for n in range(len(w)))
    vocab = {token: n for n, token in enumerate([*tokens, *map("".join, merges)])}
    return transformers.BartTokenizer(vocab=vocab, merges=list(merges))


def causal_tokenizer(chat):
    """Neither kind has a pad token. The chat one has an added token that is not marked special."""
    vocab = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    words = [f"Ġ{word}" for word in (*WORDS, "<mask>")] + WORDS
    merges = dict.fromkeys((w[:n], w[n]) for w in words for n in range(1, len(w)))
    vocab = {token: n for n, token in enumerate(dict.fromkeys([*vocab, *map("".join, merges)]))}
    tokenizer = transformers.GPT2Tokenizer(vocab=vocab, merges=list(merges))
    if chat:
        tokenizer.add_special_tokens({"extra_special_tokens": ["<|im_start|>", "<|im_end|>"]})
        tokenizer.add_tokens(["<think>"])
        tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def save_causal_model(kind, folder, dropout=0.0):
    """Only "llama" has a chat template."""
    tokenizer = causal_tokenizer(chat=kind == "llama")
    options = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.1, **CAUSAL[kind]}
    if kind == "gpt2":
        options |= dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    elif dropout:
        options["attention_dropout"] = dropout
    tokens = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **tokens, **options)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
    model.generation_config.update(do_sample=True, repetition_penalty=5.0)
    if tokenizer.chat_template:
        model.generation_config.eos_token_id = [tokenizer.convert_tokens_to_ids("<|im_end|>"), 0]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_tiny_model(kind, folder, dropout=0.0):
    """`kind` is a model type, or "flan": a T5 with gates and a head of its own."""
    if kind in CAUSAL:
        return save_causal_model(kind, folder, dropout)
    if "bart" in kind:
        tokenizer = bart_tokenizer()
        sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
        options = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
        options |= dict.fromkeys(("dropout", "attention_dropout", "activation_dropout"), dropout)
        options |= {"init_std": 0.1, "max_position_embeddings": 160, "decoder_start_token_id": 2}
    else:
        tokenizer = t5_tokenizer()
        options = {"num_layers": 2, "num_decoder_layers": 2, "num_heads": 2, "d_kv": 8, "d_ff": 48}
        options |= {"dropout_rate": dropout, "decoder_start_token_id": 0}
        if kind == "flan":
            options |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = transformers.AutoConfig.for_model(
        kind.replace("flan", "t5"), vocab_size=len(tokenizer), d_model=32, **options
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        if kind == "flan":
            model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 6)
            model.config.tie_word_embeddings = False
        if kind == "bart":
            model.final_logits_bias.normal_(std=0.1)
            model.generation_config.update(no_repeat_ngram_size=1, min_length=30)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def tiny_stream(kind="boundary", train=11, test=3, dev=2, one_form=False):
    """Three idioms, each with so many examples in each split."""
    records = []
    for seed, (split, each) in enumerate({"train": train, "dev": dev, "test": test}.items()):
        examples = cued_examples(each, seed)
        if kind == "offline":
            random.Random(0).shuffle(examples)
        for example in examples:
            left, right = example.blank.left, example.blank.right
            phrase = example.task if one_form else example.phrase
            records.append(
                {
                    "id": str(len(records)),
                    "task": example.task,
                    "split": split,
                    "sentence": left + phrase + right,
                    "span": [len(left), len(left) + len(phrase)],
                    "target": phrase,
                    "stream": kind,
                }
            )
    return records


def saved_tensors(folder):
    files = sorted(folder.glob("*.safetensors"))
    return {f"{file.name}/{k}": v for file in files for k, v in load_file(file).items()}
