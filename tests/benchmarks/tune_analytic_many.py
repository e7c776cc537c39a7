"""Fit the analytic learner's weights for many idioms, on the dev split of some examples.

    clonetk mask magpie.jsonl.gz > examples.jsonl
    python tests/benchmarks/tune_analytic_many.py examples.jsonl

It prints exact accuracy, idiom accuracy and the loss of the right form: with both sets of released
weights, and with weights fitted on the other two thirds of dev. No test example is read.
"""

import sys

import torch

import clonetk
from clonetk.learning.analytic.encoding import VectorCache
from clonetk.learning.analytic.forms import Form
from clonetk.learning.analytic.lda import MANY_WEIGHTS, WEIGHTS, Discriminant, FormSums
from clonetk.models.blanks import Example
from clonetk.models.families import load_encoder

CHUNK, KEPT, FOLDS = 1024, 200, 3
FLOOR = 0.1
"""Added to the right form's probability, so that hopeless blanks do not steer the fit."""


def as_vector(weights):
    return torch.tensor([weights.get(name, 0.0) for name in MANY_WEIGHTS])


def dev_terms(train, dev):
    """The terms of each blank's likeliest candidates, and which are right in form, in idiom."""
    encoder = load_encoder("FacebookAI/roberta-base", torch.device("cpu"), torch.float32)
    encode, sums = VectorCache(encoder).encode, FormSums(encoder.width, encoder.size)
    for start in range(0, len(train), CHUNK):
        examples = train[start : start + CHUNK]
        sums.add(examples, encode([example.blank for example in examples]))
    model, rows = Discriminant(sums, encoder.output_vectors), []
    for start in range(0, len(dev), CHUNK):
        examples = dev[start : start + CHUNK]
        named = model.terms(encode([example.blank for example in examples]))
        for row, answer in enumerate(map(Form.of, examples)):
            terms = torch.stack([named[name][row] for name in MANY_WEIGHTS], 1)
            few, many = ((terms @ as_vector(w)).log_softmax(0) for w in (WEIGHTS, MANY_WEIGHTS))
            best = torch.maximum(few, many).topk(KEPT).indices
            forms = [model.candidates[place].form for place in best.tolist()]
            right = torch.tensor([form == answer for form in forms])
            idiom = torch.tensor([form.task == answer.task for form in forms])
            rows.append((terms[best] - terms[best].mean(0), right, idiom))
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def minimised(loss, start):
    values = start.clone().requires_grad_()
    search = torch.optim.LBFGS([values], max_iter=40, line_search_fn="strong_wolfe")

    def step():
        search.zero_grad()
        value = loss(values)
        value.backward()
        return value

    search.step(step)
    return values.detach()


def fit(terms, right):
    """Weights that rank well, then scaled together so that the probabilities are calibrated."""
    spread = terms.std((0, 1))
    weights = (
        minimised(
            lambda scaled: -((terms @ (scaled / spread)).softmax(1)[right] + FLOOR).log().mean(),
            as_vector(WEIGHTS) * spread,
        )
        / spread
    )
    odds = terms @ weights
    return weights * minimised(lambda k: -(k * odds).log_softmax(1)[right].mean(), torch.ones(1))


def report(label, odds, right, idiom):
    best = odds.argmax(1, keepdim=True)
    exact, of_idiom = (hits.gather(1, best).float().mean() for hits in (right, idiom))
    print(f"{label:<28}{exact:.3f} {of_idiom:.3f} {-odds.log_softmax(1)[right].mean():.3f}")


def main():
    records = list(clonetk.read_records(sys.argv[1:]))
    train, dev = ([Example.of(r) for r in records if r["split"] == s] for s in ("train", "dev"))
    terms, right, idiom = dev_terms(train, dev)
    report("weights for few idioms", terms @ as_vector(WEIGHTS), right, idiom)
    report("weights for many idioms", terms @ as_vector(MANY_WEIGHTS), right, idiom)
    odds, folds = torch.zeros(right.shape), torch.arange(len(dev)) % FOLDS
    for fold in range(FOLDS):
        odds[folds == fold] = terms[folds == fold] @ fit(terms[folds != fold], right[folds != fold])
    report("fitted on the other folds", odds, right, idiom)
    fitted = zip(MANY_WEIGHTS, fit(terms, right).tolist(), strict=True)
    print({name: round(weight, 3) for name, weight in fitted})


if __name__ == "__main__":
    main()
