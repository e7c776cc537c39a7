"""Adapt a masked model for the analytic learner, on expressions that were mined from raw text.

    python adapt_encoder.py occurrences.jsonl --without examples.jsonl --out adapted/

The top layers learn, in one pass, which expression stands behind the masks. No label is needed.
Sentences of the data set that will be learnt are left out, so its test split stays unseen.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random

import torch
import transformers
from rich.progress import track
from torch import Tensor, nn

import clonetk
from clonetk.core import ClonetkError, DataError, UsageError
from clonetk.idioms.sets import sentence_letters
from clonetk.models.blanks import Blank
from clonetk.models.devices import pick_device, repeatable
from clonetk.models.encoder import MASKS, MaskEncoder
from clonetk.models.loading import load_config
from clonetk.records import parts, require, text_field
from clonetk.records.grouping import group_by
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.records.schemas.expressions import OccurrenceRecord

LAYERS, BATCH, BATCHES_AN_UPDATE, WARM_UP = 3, 8, 4, 10
LAYER_RATE, OWN_RATE, SCALAR_RATE = 5e-5, 1e-3, 1e-2


class ExpressionScores(nn.Module):
    """The model's own logits for each expression's first and last token, plus a learnt part."""

    def __init__(self, encoder: MaskEncoder, expressions: Sequence[str]) -> None:
        super().__init__()
        tokens = torch.stack([encoder.output_vectors(name)[:2].flatten() for name in expressions])
        self.tokens = nn.Buffer(tokens)
        self.own = nn.Parameter(torch.zeros(len(expressions), encoder.width // 2))
        self.bias = nn.Parameter(torch.zeros(len(expressions)))
        self.scale = nn.Parameter(torch.tensor(0.5))

    def forward(self, features: Tensor, heads: Tensor) -> Tensor:
        at_ends = torch.cat(features.chunk(4, 1)[1:3], 1)
        first, *_, last = heads.chunk(MASKS, 1)
        logits = torch.cat([first, last], 1) @ self.tokens.T
        return self.scale * logits + at_ends @ self.own.T + self.bias


def unseen_uses(occurrences: str, without: str) -> list[tuple[str, Blank]]:
    """Each occurrence's expression and blank, unless the data set has its sentence."""
    taken, uses, left_out = set(), [], 0
    for example in clonetk.read_records([without]):
        require(example, ["sentence"], ExampleRecord)
        taken.add(sentence_letters(text_field(example, "sentence")))
    for record in clonetk.read_records([occurrences]):
        require(record, ["expression", "sentence", "span"], OccurrenceRecord)
        left, phrase, right = parts(record)
        if sentence_letters(left + phrase + right) in taken:
            left_out += 1
        else:
            uses.append((text_field(record, "expression"), Blank(left, right)))
    sys.stderr.write(f"{len(uses):,} occurrences. Left out: {left_out:,} that {without} has.\n")
    return uses


def updates_of(lengths: Sequence[int], random: Random) -> list[list[list[int]]]:
    """Places in `lengths`, shuffled. Each update has a few batches, each of one length."""
    shuffled = random.sample(range(len(lengths)), len(lengths))
    by_length = group_by(shuffled, lambda place: lengths[place])
    batches = [
        own[at : at + BATCH] for own in by_length.values() for at in range(0, len(own), BATCH)
    ]
    random.shuffle(batches)
    starts = range(0, len(batches), BATCHES_AN_UPDATE)
    return [batches[at : at + BATCHES_AN_UPDATE] for at in starts]


def adapt(encoder: MaskEncoder, uses: Sequence[tuple[str, Blank]], seed: int) -> None:
    numbers = {name: n for n, name in enumerate(sorted({name for name, _ in uses}))}
    if len(numbers) < 2:
        raise DataError("fewer than two expressions are left to tell apart", "Give more.")
    answers = torch.tensor([numbers[name] for name, _ in uses], device=encoder.device)
    sources = [encoder.prompter.source(blank, MASKS) for _, blank in uses]
    scores = ExpressionScores(encoder, list(numbers)).to(encoder.device)

    modules = encoder.model.requires_grad_(False).modules()
    layers = [part for part in modules if isinstance(part, transformers.GradientCheckpointingLayer)]
    if len(layers) <= LAYERS:
        raise UsageError("the model's top layers cannot be found", "Name a model like RoBERTa.")
    weights = list(nn.ModuleList(layers[-LAYERS:]).requires_grad_().parameters())
    groups = [
        {"params": weights, "lr": LAYER_RATE},
        {"params": [scores.own], "lr": OWN_RATE},
        {"params": [scores.bias, scores.scale], "lr": SCALAR_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    updates = updates_of([len(source.ids) for source in sources], Random(seed))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1 - step / len(updates))
    )
    for update in track(updates, "Adapting"):
        for batch in update:
            found = scores(*encoder.vectors([sources[place] for place in batch]))
            loss = nn.functional.cross_entropy(found, answers[batch], reduction="sum")
            (loss / (BATCH * BATCHES_AN_UPDATE)).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("occurrences", help="What clonetk find wrote.")
    parser.add_argument("--without", required=True, help="What clonetk mask wrote.")
    parser.add_argument("--out", required=True, type=Path, help="A new folder for the model.")
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args(arguments)
    if asked.out.exists():
        raise UsageError(f"{asked.out} exists", "Name a new folder.")
    if load_config(asked.model).is_encoder_decoder:
        raise UsageError(f"{asked.model} is no masked model", "Name a model like RoBERTa.")
    uses = unseen_uses(asked.occurrences, asked.without)
    encoder = MaskEncoder(asked.model, pick_device(asked.device))
    with repeatable(encoder.device, strict=True):
        adapt(encoder, uses, asked.seed)
    unfinished = asked.out.with_name(f"{asked.out.name}.part")
    encoder.save(unfinished)
    unfinished.rename(asked.out)


if __name__ == "__main__":
    try:
        main()
    except ClonetkError as error:
        sys.exit(str(error))
