"""The GPU job: the GPU tests, then speed and peak memory beside `Seq2SeqTrainer` and `generate`.

The models have random weights, in bf16, at the shapes of flan-t5-small, T0-3B and SmolLM2-135M, so
nothing is downloaded. Each part has a process and a time limit of its own, and a failure stops no
other part. `--tiny` takes the same steps with toy models on the CPU.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path
from random import Random
from unittest import mock

import pytest
import torch
import transformers
from bench_training import BATCH, filler_of, trainer_for

from clonetk.learning.distributed import World
from clonetk.learning.finetune.graphs import RECORDERS
from clonetk.learning.strategies import choose_settings, strategy_named
from clonetk.models.blanks import MAX_PHRASE_TOKENS, Blank, Example
from graph_stand_in import StandIn
from tiny_models import WORDS, causal_tokenizer, t5_tokenizer

BEGAN, TESTS = time.time(), Path(__file__).resolve().parents[1]
TINY = "--tiny" in sys.argv
DEVICE = torch.device("cpu" if TINY else "cuda")
SECONDS = 440
"""With the imports before and the cleaning up after, under eight minutes."""
TEST_PROCESSES = 1 if TINY else 6
UPDATES, PEER_WARM_UP, PREDICTED = (2, 1, 2) if TINY else (16, 3, 256)

_T5 = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0}
_LLAMA = {"bos_token_id": 0, "eos_token_id": 0, "tie_word_embeddings": True}
SHAPES = {
    "small": {"d_model": 512, "d_ff": 1024, "num_heads": 6, "num_layers": 8},
    "T0-3B": {"d_model": 2048, "d_ff": 5120, "num_heads": 32, "num_layers": 24},
    "causal": {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
    | {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152},
}
if TINY:
    _TOY = {"d_model": 16, "d_ff": 32, "num_heads": 2, "num_layers": 1, "vocab_size": 600}
    SHAPES = {"small": _TOY, "T0-3B": _TOY}
    SHAPES["causal"] = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    SHAPES["causal"] |= {"num_attention_heads": 2, "vocab_size": 600}

AIMS = {"small": 10, "T0-3B": 4}
"""How many times as fast as `Seq2SeqTrainer` vanilla should be; er and agem, half of that."""


def save_random_model(folder, name):
    with DEVICE:
        if name == "causal":
            tokenizer = causal_tokenizer(chat=False)
            config = transformers.LlamaConfig(**_LLAMA, **SHAPES[name])
            model = transformers.LlamaForCausalLM(config).bfloat16()
        else:
            tokenizer = t5_tokenizer()
            config = transformers.T5Config(**_T5, **SHAPES[name])
            model = transformers.T5ForConditionalGeneration(config).bfloat16()
            model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 50)
            model.config.tie_word_embeddings = False
    model.save_pretrained(folder / name)
    tokenizer.save_pretrained(folder / name)


def save_models(folder):
    transformers.logging.disable_progress_bar()
    for name in SHAPES:
        save_random_model(folder, name)


def random_examples(count):
    """About 50 tokens each, and uneven, as real sentences are after the prompt."""
    random = Random(0)

    def words(number):
        return "".join(f" {word}" for word in random.choices(WORDS, k=number))

    def side():
        return words(min(round(random.lognormvariate(2.9, 0.7)), 5 if TINY else 120))

    phrases = [words(4).strip() for _ in range(10)]
    blanks = [Blank(side() + " ", side()) for _ in range(count)]
    return [Example(blank, phrases[n % 10], str(n % 10)) for n, blank in enumerate(blanks)]


def now():
    if not TINY:
        torch.cuda.synchronize()
    return time.perf_counter()


def learner_of(model, strategy, **more):
    settings = choose_settings({"model": model, "strategy": strategy, "precision": "bf16", **more})
    return strategy_named(strategy).build(settings, World(DEVICE), None)


def fine_tuning(model, strategy, graphs=True, **more):
    """The second of two passes over the batches. The first is a task, and makes most graphs.

    An update that makes a graph is timed apart, since a run has only a few of them.
    """
    with mock.patch.dict(RECORDERS, clear=not graphs):
        learner = learner_of(model, strategy, prompt="", lr=1e-5, **more)
    learner.has_boundaries = True
    examples, seconds, making = random_examples(UPDATES * BATCH), [], []

    def made():
        own = learner.trainee._graphs
        return (len(own._checked), set(own._graphs)) if own else None

    for step in range(0, 2 * len(examples), BATCH):
        again, start = divmod(step, len(examples))
        batch = [Example(x.blank, x.phrase, str(again)) for x in examples[start : start + BATCH]]
        before, began = made(), now()
        learner.learn(batch, step)
        if made() != before:
            making.append(now() - began)
        elif again:
            seconds.append(now() - began)
    note = f"{len(making)} updates that made graphs took {sum(making):.1f} s"
    return BATCH * len(seconds) / sum(seconds), note if made() else "no graphs"


def trainer(model):
    times, examples = [], random_examples(UPDATES * BATCH)

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments, **keywords):
            times.append(now())

    options = {"bf16": True, "learning_rate": 1e-5, "use_cpu": TINY}
    examples = examples[: PEER_WARM_UP * BATCH] + examples
    peer = trainer_for(filler_of(model, prompt=""), examples, f"{model}-peer", **options)
    peer.args._n_gpu = min(peer.args.n_gpu, 1)
    peer.remove_callback(transformers.PrinterCallback)
    peer.add_callback(Clock())
    peer.train()
    return UPDATES * BATCH / (times[-1] - times[PEER_WARM_UP - 1]), ""


def analytic(model):
    """Encoding, the sums, the solve and one prediction."""
    learner, examples = learner_of(model, "analytic", no_cache=True), random_examples(4 * PREDICTED)
    began = now()
    learner.prefetch([example.blank for example in examples], [])
    learner.learn(examples, 0)
    learner.predict([examples[0].blank])
    return len(examples) / (now() - began), ""


def predicting(write):
    """A random model never ends its answer, so each is as long as it may be."""
    blanks = [example.blank for example in random_examples(PREDICTED)]
    write(blanks[:1])
    began = now()
    write(blanks)
    return len(blanks) / (now() - began)


def generate(model):
    """With bf16 weights, at its best batch size."""
    filler = filler_of(model, prompt="").to(DEVICE, torch.bfloat16)
    tokenizer = filler.prompter.tokenizer

    def write(size, blanks):
        for start in range(0, len(blanks), size):
            ids = [filler.prompter.source(blank).ids for blank in blanks[start : start + size]]
            inputs = tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(DEVICE)
            written = filler.model.generate(**inputs, max_new_tokens=MAX_PHRASE_TOKENS)
            tokenizer.batch_decode(written, skip_special_tokens=True)

    sizes = [PREDICTED] if TINY else [PREDICTED // 2, PREDICTED]
    speed, size = max((predicting(partial(write, size)), size) for size in sizes)
    return speed, f"best in batches of {size}"


def prediction_in_train(model):
    return predicting(learner_of(model, "vanilla", prompt="").predict), ""


def prediction_in_predict(model):
    filler = filler_of(model, prompt="").to(torch.bfloat16)
    filler.place(DEVICE)
    return predicting(partial(filler.generate, beams=1)), ""


def tuning(shape, strategy, aim=None, **more):
    name = " ".join([strategy, *(f"{key}={value}" for key, value in more.items())])
    return shape, name, partial(fine_tuning, strategy=strategy, **more), "Seq2SeqTrainer", aim


def main_cases(shape):
    """Each is a shape, a name, what measures it, the name of its peer, and the ratio aimed at."""
    return [
        (shape, "Seq2SeqTrainer", trainer, None, None),
        tuning(shape, "vanilla", AIMS[shape]),
        tuning(shape, "er", AIMS[shape] / 2),
        tuning(shape, "agem", AIMS[shape] / 2),
        (shape, "generate", generate, None, None),
        (shape, "prediction in train", prediction_in_train, "generate", 1),
    ]


FURTHER_CASES = [
    ("small", "prediction in predict", prediction_in_predict, "generate", 1),
    *(tuning("small", name) for name in ("er-mir", "der++", "ewc", "lwf", "o-lora")),
    tuning("small", "vanilla", graphs=False),
    ("small", "analytic", analytic, "Seq2SeqTrainer", None),
    tuning("causal", "vanilla"),
    tuning("causal", "vanilla", graphs=False),
    ("T0-3B", "prediction in predict", prediction_in_predict, "generate", 1),
    tuning("T0-3B", "vanilla", lora=16),
    ("T0-3B", "analytic", analytic, "Seq2SeqTrainer", None),
    tuning("T0-3B", "er-mir"),
]
# A part, and the most seconds that it gets. The last has whatever time is left.
PARTS = {
    "small": (main_cases("small"), 70),
    "T0-3B": (main_cases("T0-3B"), 220),
    "further": (FURTHER_CASES, SECONDS),
}
_CASE_SECONDS = {"small": 12, "causal": 15, "T0-3B": 40}
"""A further case is not begun with less time than this."""


def measure(folder, part, deadline):
    """Print each case's line. Peers leave their speeds in files, for the later parts."""
    failed = False
    if TINY and part == "small":
        RECORDERS["cpu"] = StandIn
    for shape, name, run, peer, aim in PARTS[part][0]:
        line = f"{shape}, {name}: "
        if part == "further" and time.time() + _CASE_SECONDS[shape] > deadline:
            print(line + "not run, for lack of time", flush=True)
            continue
        gc.collect()
        if not TINY:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        try:
            speed, note = run(str(folder / shape))
        except Exception:
            print(line + "FAILED\n" + traceback.format_exc(), flush=True)
            failed = True
            continue
        (folder / f"{shape} {name}").write_text(str(speed))
        facts = [f"{speed:.1f} examples a second"]
        if peer and (file := folder / f"{shape} {peer}").exists():
            ratio = speed / float(file.read_text())
            verdict = f" (aim {aim:g}: {'met' if ratio >= aim else 'MISSED'})" if aim else ""
            facts.append(f"{ratio:.2f} times {peer}{verdict}")
        if not TINY:
            facts.append(f"peak {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")
        print(line + "; ".join(filter(None, [*facts, note])), flush=True)
    sys.exit(failed)


def run_tests(shard):
    """Every `TEST_PROCESSES`-th test. The tiny job takes the first case of each test function."""

    class Share:
        def pytest_collection_modifyitems(self, items):
            firsts = {item.originalname: item for item in reversed(items)}
            chosen = [item for item in items if not TINY or item is firsts[item.originalname]]
            items[:] = chosen[shard::TEST_PROCESSES]

    os.environ.update(CLONETK_TEST_DEVICE=DEVICE.type, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    torch.set_num_threads(1)
    flags = ["--quiet", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*flags, str(TESTS / "learning" / "test_gpu.py")], [Share()]))


def side_by_side(jobs, deadline):
    """Run each named job in a process of its own. Gives the names of those that failed."""
    # CUDA does not survive a fork, which on the CPU saves importing torch again.
    context = multiprocessing.get_context("fork" if TINY else "spawn")
    processes = {name: context.Process(target=job) for name, job in jobs.items()}
    for process in processes.values():
        process.start()
    for name, process in processes.items():
        process.join(max(0, deadline - time.time()))
        if process.is_alive():
            print(f"{name}: stopped at its time limit", flush=True)
            process.kill()
            process.join()
    return [name for name, process in processes.items() if process.exitcode]


def main(folder):
    def within(seconds):
        return time.time() + SECONDS if TINY else min(time.time() + seconds, BEGAN + SECONDS)

    if not (TINY or torch.cuda.is_available()):
        return "No GPU."
    if TINY:
        import_module("transformers.trainer_seq2seq")  # Once, for all the forked parts.
    print(f"torch {torch.__version__}, transformers {transformers.__version__}", flush=True)
    jobs = {f"tests {n + 1}": partial(run_tests, n) for n in range(TEST_PROCESSES)}
    failed = side_by_side({"models": partial(save_models, folder), **jobs}, within(150))
    for part, (_, seconds) in PARTS.items():
        deadline = within(seconds)
        failed += side_by_side({part: partial(measure, folder, part, deadline)}, deadline)
    print(f"Took {time.time() - BEGAN:.0f} s.", flush=True)
    return f"Failed: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
