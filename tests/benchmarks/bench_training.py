"""Fine-tuning beside `Seq2SeqTrainer`, prediction beside `generate`, analytic beside vanilla.

Both sides of a pair get the same model, token ids, order, batch size and fused AdamW, each in a
process of its own. Loading the model is left out of the first two pairs; the third is whole runs.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import CLONETK, data, measure, report

MODEL = "google/flan-t5-small"
BATCH, TRAINED, PREDICTED_AT_ONCE = 8, 320, 32


def examples(stream, split):
    from clonetk import read_records
    from clonetk.models.blanks import Example

    return [Example.of(record) for record in read_records(stream) if record["split"] == split]


def learner_of(model):
    import torch

    from clonetk.learning.distributed import World
    from clonetk.learning.strategies import choose_settings, strategy_named
    from clonetk.models.devices import keep_freed_memory

    keep_freed_memory()
    settings = choose_settings({"model": model, "batch_size": BATCH, "precision": "fp32"})
    return strategy_named(settings.strategy).build(settings, World(torch.device("cpu")), None)


def filler_of(model, prompt=None):
    from clonetk.models.blanks import PROMPT
    from clonetk.models.families import load_filler

    return load_filler(model, PROMPT if prompt is None else prompt, "phrase")


def train_ours(stream, model):
    learner, train = learner_of(model), examples(stream, "train")[:TRAINED]
    began = time.perf_counter()
    for start in range(0, len(train), BATCH):
        learner.learn(train[start : start + BATCH], start)
    return time.perf_counter() - began, None


def trainer_for(filler, train, folder, **options):
    """The peer. It does not clip gradients either, which would slow it."""
    from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

    rows = [{"input_ids": ids, "labels": labels} for ids, labels in map(filler.encode, train)]
    arguments = Seq2SeqTrainingArguments(
        folder,
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        weight_decay=0.01,
        adam_beta1=0.5,
        lr_scheduler_type="constant",
        max_grad_norm=0,
        optim="adamw_torch_fused",
        train_sampling_strategy="sequential",
        save_strategy="no",
        logging_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **options,
    )
    collator = DataCollatorForSeq2Seq(filler.prompter.tokenizer)
    return Seq2SeqTrainer(filler.model, arguments, collator, rows)


def train_peer(stream, model):
    train = examples(stream, "train")[:TRAINED]
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_for(filler_of(model), train, folder, learning_rate=1e-3, use_cpu=True)
        began = time.perf_counter()
        trainer.train()
        return time.perf_counter() - began, None


def predict_ours(stream, model):
    learner, test = learner_of(model), examples(stream, "test")
    began = time.perf_counter()
    phrases = [best.phrase for (best,) in learner.predict([example.blank for example in test])]
    return time.perf_counter() - began, phrases


def predict_peer(stream, model):
    from clonetk.models.blanks import MAX_PHRASE_TOKENS

    filler, test, phrases = filler_of(model), examples(stream, "test"), []
    tokenizer = filler.prompter.tokenizer
    began = time.perf_counter()
    for start in range(0, len(test), PREDICTED_AT_ONCE):
        ids = [filler.prompter.source(x.blank).ids for x in test[start : start + PREDICTED_AT_ONCE]]
        inputs = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        written = filler.model.generate(**inputs, max_new_tokens=MAX_PHRASE_TOKENS)
        phrases += tokenizer.batch_decode(written, skip_special_tokens=True)
    return time.perf_counter() - began, [phrase.strip() for phrase in phrases]


def apart(side, stream, model):
    command = [sys.executable, __file__, side.__name__, str(stream), str(model)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def main(folder):
    masked, stream, run = folder / "masked.jsonl", folder / "stream.jsonl", folder / "run"
    measure([*CLONETK, "mask", "-q", data("cl19.jsonl")], masked)
    measure([*CLONETK, "stream", "-q", "--offline", masked], stream)

    (ours, _), (peer, _) = (apart(side, stream, MODEL) for side in (train_ours, train_peer))
    report(f"fine-tuning {TRAINED} examples", ours, "Seq2SeqTrainer", peer)

    train = [*CLONETK, "train", "-q", "--device", "cpu", stream]
    costs = {}
    for strategy in ("vanilla", "analytic"):
        out = ["--out", run] if strategy == "vanilla" else ["--out", folder / strategy]
        if strategy == "analytic":
            out.append("--no-cache")
        costs[strategy] = measure([*train, "--strategy", strategy, *out], folder / "p.jsonl")
        score = json.loads(
            subprocess.check_output([*CLONETK, "evaluate", "-q", folder / "p.jsonl"])
        )
        print(f"{strategy}, offline: accuracy {score['accuracy']:.3f}")
    report("a whole analytic run", costs["analytic"].seconds, "vanilla", costs["vanilla"].seconds)

    (ours, mine), (peer, theirs) = (
        apart(side, stream, run) for side in (predict_ours, predict_peer)
    )
    report(f"predicting {len(mine)} examples", ours, "generate", peer)
    print(f"the same output: {sum(map(str.__eq__, mine, theirs))} of {len(mine)}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
