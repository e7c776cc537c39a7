"""Why A-GEM forgets: our A-GEM beside Avalanche's, and what AdamW does to a projected gradient.

    python tests/benchmarks/check_agem.py STREAM... [--only TRIAL] [--memory N] [--lr RATE]

Each trial learns every boundary stream with flan-t5-small, and prints its accuracy on dev. With r
the memory's gradient, a projected gradient is at right angles to r. `uphill` is the share of
projected updates whose actual step still raises the memory's loss to first order, and `cosine` the
mean cosine of that step with r. The `avalanche` trial needs `pip install avalanche-lib`, and uses
its loop, memory and projection on transformers' own forward pass.
"""

import argparse
from functools import partial
from itertools import groupby
from statistics import fmean

import torch
from torch.nn.utils.rnn import pad_sequence

import clonetk
from clonetk.models.blanks import Blank, Example
from clonetk.models.devices import keep_freed_memory
from clonetk.models.families import load_filler

MODEL, REPLAY, BATCH = "google/flan-t5-small", 4, 8
NO_TOKEN = -100
cosines = []


class Watched(clonetk.FineTuner):
    """A-GEM, which records the angle between each projected update's step and r."""

    settings_type = clonetk.ReplaySettings
    projects_step = False

    def setup(self):
        self.step, self.trainee.step = self.trainee.step, self.watched_step

    def gradient(self, batch, random):
        trainee, self.r, self.projected = self.trainee, [], False
        if remembered := self.memory.draw(self.settings.replay_size, random):
            trainee.backward(clonetk.cross_entropy(remembered))
            self.r = trainee.gradient()
        trainee.backward(clonetk.cross_entropy(batch))
        if self.r and (agreement := trainee.dot(trainee.gradient(), self.r)) < 0:
            self.take_from(trainee.gradient(), agreement)
            self.projected = True
        return batch

    def take_from(self, tensors, agreement):
        share = agreement / self.trainee.dot(self.r, self.r)
        torch._foreach_sub_(tensors, self.r, alpha=share)

    @torch.no_grad()
    def watched_step(self):
        weights, dot = list(self.weights.values()), self.trainee.dot
        before = [weight.clone() for weight in weights]
        self.step()
        if not self.r:
            return
        moved = torch._foreach_sub(weights, before)
        rise = dot(moved, self.r)
        if self.projected:
            cosines.append(rise / (dot(moved, moved) * dot(self.r, self.r)) ** 0.5)
        if self.projects_step and rise > 0:
            self.take_from(weights, rise)


class StepProjected(Watched):
    """Projects the optimiser's step too, so that no step goes uphill."""

    projects_step = True


def ours(stream, strategy, **options):
    options = {"model": MODEL, "replay_size": REPLAY} | options
    predictions = clonetk.train(
        stream, strategy=strategy, options=options, eval_split="dev", checkpoints=1
    )
    return next(iter(clonetk.evaluate(predictions)))["accuracy"]


class Rows(torch.nn.Module):
    """T5 as Avalanche wants a model: a row of x holds the source's ids and then the labels."""

    def __init__(self, model, width):
        super().__init__()
        self.model, self.width = model, width

    def forward(self, x):
        source, labels = x[:, : self.width], x[:, self.width :].contiguous()
        source = source[:, : (source != NO_TOKEN).sum(1).max()]
        present = source != NO_TOKEN
        return self.model(source * present, present, labels=labels).loss


def avalanche(stream, memory, lr):
    from avalanche.benchmarks import benchmark_from_datasets
    from avalanche.benchmarks.utils import AvalancheDataset, DataAttribute
    from avalanche.training.plugins import EvaluationPlugin
    from avalanche.training.supervised import AGEM

    def blank(row):
        return Blank(*row["input"].split("<mask>"))

    torch.manual_seed(0)
    filler = load_filler(MODEL, clonetk.TuningSettings().prompt, "phrase")
    train = [row for row in stream if row["split"] == "train"]
    encoded = [filler.encode(Example(blank(row), row["target"], row["task"])) for row in train]
    sources, labels = (
        pad_sequence([torch.tensor(ids) for ids in side], True, NO_TOKEN)
        for side in zip(*encoded, strict=True)
    )
    x, tasks = torch.cat([sources, labels], 1), []
    for _, places in groupby(range(len(train)), lambda place: train[place]["task"]):
        rows = x[list(places)]
        zeros = torch.zeros(len(rows), dtype=torch.long)
        task_labels = DataAttribute(zeros.tolist(), "targets_task_labels", use_in_getitem=True)
        tensors = torch.utils.data.TensorDataset(rows, zeros)
        tasks.append(AvalancheDataset([tensors], data_attributes=[task_labels]))
    learner = AGEM(
        model=Rows(filler.model, sources.shape[1]),
        optimizer=torch.optim.AdamW(filler.model.parameters(), lr, (0.5, 0.999), fused=True),
        criterion=lambda loss, _: loss,
        patterns_per_exp=memory // len(tasks),
        sample_size=REPLAY,
        train_mb_size=BATCH,
        evaluator=EvaluationPlugin(loggers=[]),
    )
    learner.train(benchmark_from_datasets(train=tasks).train_stream)
    filler.eval()
    dev = [row for row in stream if row["split"] == "dev"]
    guesses = filler.generate(list(map(blank, dev)), 1, 1)
    predictions = [
        {"task": row["task"], "target": row["target"], "prediction": best.phrase}
        for row, (best,) in zip(dev, guesses, strict=True)
    ]
    return next(iter(clonetk.evaluate(predictions)))["accuracy"]


TRIALS = {
    "agem": partial(ours, strategy="agem"),
    "avalanche": avalanche,
    "momentum-0": partial(ours, strategy=Watched, momentum=0.0),
    "momentum-0.5": partial(ours, strategy=Watched, momentum=0.5),
    "momentum-0.9": partial(ours, strategy=Watched, momentum=0.9),
    "step-projected": partial(ours, strategy=StepProjected),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("streams", nargs="+", metavar="STREAM")
    parser.add_argument("--only", action="append", choices=TRIALS, metavar="TRIAL")
    parser.add_argument("--memory", type=int, default=16)
    parser.add_argument("--lr", type=float, default=1e-3)
    arguments = parser.parse_args()
    keep_freed_memory()
    streams = [list(clonetk.read_records([path])) for path in arguments.streams]
    for name in arguments.only or TRIALS:
        cosines.clear()
        scores = [TRIALS[name](s, memory=arguments.memory, lr=arguments.lr) for s in streams]
        line = f"{name}: accuracy " + " ".join(f"{score:.2f}" for score in scores)
        if cosines:
            uphill = fmean(cosine > 0 for cosine in cosines)
            line += f"; {len(cosines)} projected, uphill {uphill:.2f}, cosine {fmean(cosines):+.4f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
