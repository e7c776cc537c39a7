"""Cross-validate the analytic learner's settings, on training sentences alone.

    python tests/benchmarks/tune_analytic.py [--vary ridge=1,2.5,6 ...]

Four sets of idioms are each cut into ten folds. No set holds a test sentence of any cl*.jsonl.
It prints exact and idiom accuracy and the loss of the right form: with the weights as released,
with weights fitted on the other sets, without each term, and with each smoothing that is asked for.
"""

import argparse
import dataclasses
import random
from collections import defaultdict
from functools import cache

import torch
from measure import data

import clonetk
from clonetk.learning.analytic.encoding import VectorCache
from clonetk.learning.analytic.forms import Form
from clonetk.learning.analytic.lda import WEIGHTS, Discriminant, FormSums, Smoothing
from clonetk.models.blanks import Example
from clonetk.models.families import load_encoder

FOLDS = 10


def read(name):
    return list(clonetk.mask(clonetk.read_dataset([data(name)])))


def idiom_sets():
    """cl19's training data, and three draws of other idioms from MAGPIE that share no idiom."""
    small = {name: read(f"{name}.jsonl") for name in ("cl10", "cl19", "cl150")}
    tested = {r["sentence"] for rows in small.values() for r in rows if r["split"] == "test"}
    uses = defaultdict(list)
    for record in read("magpie.jsonl.gz"):
        if record["sentence"] not in tested:
            uses[record["task"]].append(Example.of(record))
    sets = {"cl19": [Example.of(r) for r in small["cl19"] if r["sentence"] not in tested]}
    chance = random.Random(0)
    for name, idioms, least, most in (
        ("other19", 19, 70, 70),
        ("many", 80, 20, 20),
        ("uneven", 50, 2, 100),
    ):
        taken = {example.task for examples in sets.values() for example in examples}
        fit = sorted(task for task in uses if len(uses[task]) >= least and task not in taken)
        sets[name] = [
            example
            for task in chance.sample(fit, idioms)
            for example in chance.sample(uses[task], min(most, len(uses[task])))
        ]
    return sets


def held_out_terms(encoder, examples, vectors, smoothings):
    """By smoothing and fold: the terms, and which candidates are right in form, in idiom."""
    order = random.Random(0).sample(range(len(examples)), len(examples))
    order.sort(key=lambda place: examples[place].task)
    output_vectors, folds = cache(encoder.output_vectors), defaultdict(list)
    for fold in range(FOLDS):
        held = order[fold::FOLDS]
        taught = sorted(set(order) - set(held))
        sums = FormSums(encoder.width, encoder.size)
        sums.add([examples[place] for place in taught], vectors[taught])
        answers = [Form.of(examples[place]) for place in held]
        for smoothing in smoothings:
            model = Discriminant(sums, output_vectors, smoothing)
            terms = model.terms(vectors[held])
            forms = [candidate.form for candidate in model.candidates]
            folds[smoothing].append(
                (
                    torch.stack([terms[name] for name in WEIGHTS], -1),
                    torch.tensor([[form == answer for form in forms] for answer in answers]),
                    torch.tensor([[f.task == answer.task for f in forms] for answer in answers]),
                )
            )
    return folds


def loss(folds, weights):
    """The mean negative log probability of the right form, where that is a candidate."""
    return -torch.cat([(terms @ weights).log_softmax(1)[right] for terms, right, _ in folds]).mean()


def fit(sets, without=()):
    """The weights with the least loss. It is convex: a conditional logit.

    The idioms' prior keeps Bayes's weight of 1, since sets of even size say nothing about it.
    """
    kept = torch.tensor([name not in without for name in WEIGHTS])
    weights = torch.tensor(list(WEIGHTS.values()), requires_grad=True)
    search = torch.optim.LBFGS([weights], max_iter=25, line_search_fn="strong_wolfe")

    def total():
        search.zero_grad()
        value = sum(loss(folds, weights * kept) for folds in sets)
        value.backward()
        weights.grad[list(WEIGHTS).index("idiom_prior")] = 0
        return value

    search.step(total)
    return weights.detach() * kept


def cell(folds, weights):
    hits = []
    for terms, right, idiom in folds:
        best = (terms @ weights).argmax(1, keepdim=True)
        hits.append(torch.cat([right.gather(1, best), idiom.gather(1, best)], 1))
    exact, idiom = torch.cat(hits).float().mean(0)
    return f"{exact:.3f} {idiom:.3f} {loss(folds, weights):.3f}"


def row(label, cells):
    print(f"{label:<28}" + "".join(f"{text:<20}" for text in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    parser.add_argument("--vary", nargs="*", default=[], metavar="NAME=V1,V2")
    options = parser.parse_args()
    varied = {
        f"{name}={value}": dataclasses.replace(Smoothing(), **{name: float(value)})
        for name, values in (text.split("=") for text in options.vary)
        for value in values.split(",")
    }
    smoothings = {Smoothing(), *varied.values()}
    encoder = load_encoder(options.model, torch.device("cpu"), torch.bfloat16)
    encode = VectorCache(encoder).encode
    results = {
        f"{name} ({len(examples)})": held_out_terms(
            encoder, examples, encode([example.blank for example in examples]), smoothings
        )
        for name, examples in idiom_sets().items()
    }
    sets = [folds[Smoothing()] for folds in results.values()]
    row("exact, idiom, loss", results)
    row("as released", [cell(folds, torch.tensor(list(WEIGHTS.values()))) for folds in sets])
    row("fitted on the other sets", [cell(f, fit([o for o in sets if o is not f])) for f in sets])
    weights = fit(sets)
    row("fitted on all", [cell(folds, weights) for folds in sets])
    print({name: round(float(weight), 2) for name, weight in zip(WEIGHTS, weights, strict=True)})
    for part in ("shape", "form", "form_prior", "token"):
        without = [name for name in WEIGHTS if part in (name, name.split("_")[-1].rstrip("s"))]
        weights = fit(sets, without)
        row(f"without {part}", [cell(folds, weights) for folds in sets])
    for label, smoothing in varied.items():
        others = [folds[smoothing] for folds in results.values()]
        weights = fit(others)
        row(label, [cell(folds, weights) for folds in others])


if __name__ == "__main__":
    main()
