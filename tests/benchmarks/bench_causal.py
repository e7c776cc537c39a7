"""Fine-tuning a causal chat model beside transformers' `Trainer`.

Both get the same model, token ids, labels, batches, LoRA adapters and fused AdamW, each in a
process of its own. Loading the model is left out. `--lora 0` trains all the weights instead.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import CLONETK, data, measure, report

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH, TRAINED = 8, 64


def learner_and_examples(stream, lora):
    import torch

    from clonetk import read_records
    from clonetk.learning.distributed import World
    from clonetk.learning.strategies import choose_settings, strategy_named
    from clonetk.models.blanks import Example

    given = {"model": MODEL, "batch_size": BATCH, "precision": "fp32", "lora": lora}
    chosen = choose_settings(given)
    learner = strategy_named(chosen.strategy).build(chosen, World(torch.device("cpu")), None)
    train = [Example.of(record) for record in read_records(stream) if record["split"] == "train"]
    return learner, train[:TRAINED]


def loss_after(learner, train):
    """The first batch's loss, which shows that both sides did the same work."""
    learner.trainee.filler.eval()
    return sum(learner.trainee.losses(list(map(learner.item, train[:BATCH])))) / BATCH


def ours(stream, lora):
    from clonetk.models.devices import keep_freed_memory

    keep_freed_memory()
    learner, train = learner_and_examples(stream, lora)
    began = time.perf_counter()
    for start in range(0, len(train), BATCH):
        learner.learn(train[start : start + BATCH], start)
    return time.perf_counter() - began, loss_after(learner, train)


def peer(stream, lora):
    """It does not clip gradients either, which would slow it."""
    from transformers import DataCollatorForSeq2Seq, Trainer, TrainingArguments

    learner, train = learner_and_examples(stream, lora)
    filler = learner.trainee.filler
    rows = [
        {"input_ids": source + labels, "labels": [-100] * len(source) + labels}
        for source, labels in map(filler.encode, train)
    ]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=learner.trainee.lr,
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
            use_cpu=True,
        )
        collator = DataCollatorForSeq2Seq(filler.prompter.tokenizer)
        trainer = Trainer(filler.model, arguments, collator, rows)
        began = time.perf_counter()
        trainer.train()
        return time.perf_counter() - began, loss_after(learner, train)


def apart(side, stream, lora):
    command = [sys.executable, __file__, "--lora", str(lora), "--side", side, str(stream)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def main(folder, lora):
    masked, stream = folder / "masked.jsonl", folder / "stream.jsonl"
    measure([*CLONETK, "mask", "-q", data("cl10.jsonl")], masked)
    measure([*CLONETK, "stream", "-q", "--offline", masked], stream)
    (seconds, loss), (peer_seconds, peer_loss) = (apart(s, stream, lora) for s in ("ours", "peer"))
    report(f"causal fine-tuning, {TRAINED} examples, lora={lora}", seconds, "Trainer", peer_seconds)
    print(f"the first batch's loss afterwards: {loss:.4f}; Trainer: {peer_loss:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lora", type=int, default=8)
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        side, stream = options.side
        print(json.dumps({"ours": ours, "peer": peer}[side](stream, options.lora)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), options.lora)
