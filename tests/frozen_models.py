"""Tiny random models of each kind that the analytic learner reads, and examples to teach it."""

import random

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from clonetk.models.blanks import Blank, Example

KINDS = ("bert", "roberta", "t5", "bart")
IDIOMS = {
    "take root": (("take root", "took root", "taking root"), "idea habit custom belief"),
    "go public": (("go public", "went public"), "firm bank shares story"),
    "under fire": (("under fire", "under heavy fire"), "minister plan mayor judge"),
}
FILLER = ["the", "a", "then", "soon", "here", "it", "so"]


def save_frozen_model(kind, folder):
    text = " ".join(" ".join((*forms, cues)) for forms, cues in IDIOMS.values())
    special = ["<s>", "<pad>", "</s>", "<unk>", "<extra_id_0>" if kind == "t5" else "<mask>"]
    words = [*special, *sorted({*text.split(), *FILLER, "."})]
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        "$A </s>" if kind == "t5" else "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    roles = ("bos_token", "pad_token", "eos_token", "unk_token", "mask_token")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, **dict(zip(roles, special, strict=True))
    ).save_pretrained(folder)
    sizes = {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 4}
    wide = {"initializer_range": 0.05, "max_position_embeddings": 42}
    options = {
        "t5": {"d_kv": 8, "d_ff": 32, "decoder_start_token_id": 1, "num_decoder_layers": 1},
        "bart": {"decoder_attention_heads": 2, "decoder_layers": 1, "init_std": 0.05, **wide}
        | {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
    }.get(kind, {"intermediate_size": 32, **wide})
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(words), pad_token_id=1, eos_token_id=2, **sizes, **options
    )
    auto = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForMaskedLM"
    with torch.random.fork_rng():
        torch.manual_seed(0)
        getattr(transformers, auto).from_config(config).save_pretrained(folder)
    return str(folder)


def cued_examples(each, seed):
    """`each` examples of each idiom in turn, whose contexts hold words that only it has."""
    chance = random.Random(seed)

    def context(cues):
        return " ".join(
            [chance.choice(FILLER), *chance.choices(cues.split(), k=chance.randint(1, 5))]
        )

    return [
        Example(Blank(f"{context(cues)} ", f" {context(cues)} ."), chance.choice(forms), task)
        for task, (forms, cues) in IDIOMS.items()
        for _ in range(each)
    ]
