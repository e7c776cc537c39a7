"""Tiny random encoder-decoders with real kinds of tokenizer, and a stream that they can learn."""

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


def save_tiny_model(kind, folder, dropout=0.0):
    """`kind` is a model type, or "flan": a T5 with gates and a head of its own."""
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
