"""Every strategy in bf16 on random weights of T0-3B's shape: examples a second, and peak memory.

Fine-tuning is timed with the model's own forward pass, and with the packed one.
It downloads nothing. `--tiny` runs the same steps on a toy model, on any device.
"""

import gc
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import torch
import transformers
from bench_training import BATCH, filler_of, trainer_for

from clonetk.learning.distributed import World
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.models.blanks import Blank, Example
from clonetk.models.loading import pick_device
from clonetk.models.packed import PACKED_DEVICES

T0_3B = {"d_model": 2048, "d_ff": 5120, "num_heads": 32, "num_layers": 24}
TINY = {"d_model": 16, "d_ff": 32, "num_heads": 2, "num_layers": 1}
WARM_UP, TIMED = 7, 12
CASES = [
    *({"strategy": name} for name in ("vanilla", "er", "er-mir", "agem", "der++", "analytic")),
    {"strategy": "agem", "optimizer": "adafactor", "gradient_checkpointing": True},
    {"strategy": "agem", "lora": 16},
]
DEVICE = pick_device()


def save_random_model(folder, shape):
    words = [(f"▁w{n}", -2.0) for n in range(1000)]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), ("▁", -2.0), *words]
    tokenizer = transformers.T5Tokenizer(vocab=[*vocab, ("<extra_id_0>", 0.0)], extra_ids=1)
    config = transformers.T5Config(
        feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0, **shape
    )
    with DEVICE:
        model = transformers.T5ForConditionalGeneration(config).bfloat16()
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 50)
    model.config.tie_word_embeddings = False
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def random_examples(count):
    """About 50 tokens each, and uneven, as real sentences are after the prompt."""
    random = Random(0)

    def words(number):
        return "".join(f" w{random.randrange(1000)}" for _ in range(number))

    def side():
        return words(min(round(random.lognormvariate(2.9, 0.7)), 120))

    phrases = [words(4).strip() for _ in range(10)]
    return [Example(Blank(side(), side()), phrases[n % 10], str(n % 10)) for n in range(count)]


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def ours(model, examples, case):
    tuning = {"no_cache": True} if case["strategy"] == "analytic" else {"prompt": "", "lr": 1e-5}
    settings = choose_settings({"model": model, "precision": "bf16", **tuning, **case})
    learner = strategy_named(settings.strategy).build(settings, World(DEVICE), None)
    for step in range(WARM_UP + TIMED):
        if step == WARM_UP:
            began = now()
        learner.learn(examples[step * BATCH : (step + 1) * BATCH], step * BATCH)
    if not tuning:
        # It encodes lazily, so all the examples fall inside the timed part.
        learner.state()
        return len(examples) / (now() - began)
    return TIMED * BATCH / (now() - began)


def peer(model, examples, folder):
    times = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments, **keywords):
            times.append(now())

    options = {"bf16": True, "learning_rate": 1e-5, "use_cpu": DEVICE.type == "cpu"}
    trainer = trainer_for(filler_of(model, prompt=""), examples, folder, **options)
    trainer.args._n_gpu = min(trainer.args.n_gpu, 1)
    trainer.add_callback(Clock())
    trainer.train()
    return TIMED * BATCH / (times[-1] - times[WARM_UP - 1])


def show(name, run, *arguments, against=None):
    gc.collect()
    if DEVICE.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    try:
        speed = run(*arguments)
    except torch.OutOfMemoryError:
        print(f"{name}: out of memory", flush=True)
        return None
    ratio = f" ({speed / against:.2f} times Seq2SeqTrainer)" if against else ""
    peak = ""
    if DEVICE.type == "cuda":
        peak = f", peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB"
    print(f"{name}: {speed:.1f} examples a second{ratio}{peak}", flush=True)
    return speed


def main(folder):
    model, examples = str(folder / "model"), random_examples((WARM_UP + TIMED) * BATCH)
    save_random_model(model, TINY if "--tiny" in sys.argv else T0_3B)
    reference = show("Seq2SeqTrainer", peer, model, examples, folder / "peer")
    for case in CASES:
        name = " ".join(f"{key}={value}" for key, value in case.items())
        PACKED_DEVICES.clear()
        show(name, ours, model, examples, case, against=reference)
        if case["strategy"] != "analytic":
            PACKED_DEVICES.add(DEVICE.type)
            show(f"{name}, packed", ours, model, examples, case, against=reference)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
