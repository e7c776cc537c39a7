"""A run of many idioms, which approximates at task ends. Here "many" is three."""

import random

import pytest
import torch

import clonetk
from clonetk.learning.analytic import encoding, lda
from clonetk.learning.analytic import learner as analytic
from clonetk.learning.distributed import World
from clonetk.learning.training import Stopped
from clonetk.models.blanks import Blank
from frozen_models import FILLER, IDIOMS, save_frozen_model

CUES = " ".join(cues for _, cues in IDIOMS.values()).split()


def stream(kind="boundary"):
    chance, records = random.Random(0), []
    for split, count in ("train", 8), ("test", 3):
        for cue in CUES:
            for _ in range(count):
                left = " ".join([*chance.choices(FILLER, k=2), cue, cue, ""])
                phrase = f"{chance.choice(['take', 'took'])} {cue}"
                record = {"id": str(len(records)), "task": f"take {cue}", "split": split}
                record["span"] = [len(left), len(left + phrase)]
                records.append({**record, "sentence": f"{left}{phrase} {cue} .", "stream": kind})
    return records


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    model = save_frozen_model("bert", tmp_path_factory.mktemp("bert"))

    def run(records, **options):
        usual = {"model": model, "strategy": "analytic", "precision": "fp32", "batch_size": 4}
        usual["keep_leaks"] = True  # So few words make some sentences twice.
        return list(clonetk.train(records, **usual | {"checkpoints": 2, "top_k": 2} | options))

    return run


@pytest.fixture(autouse=True)
def few_is_two(monkeypatch):
    monkeypatch.setattr(lda, "FEW_IDIOMS", 2)
    monkeypatch.setattr(analytic, "FEW_IDIOMS", 2)


@pytest.fixture
def rebuilds(monkeypatch):
    """How many examples each covariance was measured on."""
    sizes, covariance = [], lda.covariance

    def spy(scatter, centre, means, counts, smoothing):
        sizes.append(int(counts.sum()))
        return covariance(scatter, centre, means, counts, smoothing)

    monkeypatch.setattr(lda, "covariance", spy)
    return sizes


def answers(predictions):
    return [(p["step"], p["id"], p["prediction"]) for p in predictions]


def scores(predictions):
    return [p["alternative_scores"][0] for p in predictions]


def test_task_ends_are_close_and_full_checkpoints_are_exact(train, rebuilds, monkeypatch):
    quick = train(stream())
    assert rebuilds == [8, 16, 24, 32, 40, 48, 64, 80, 96]
    monkeypatch.setattr(analytic, "_GROWTH", 1)
    exact = train(stream())
    pairs = list(zip(quick, exact, strict=True))
    assert all(ours == theirs for ours, theirs in pairs if ours["step"] in rebuilds[:9])
    between = [pair for pair in pairs if pair[0]["step"] in (56, 72, 88)]
    assert len(between) == 9
    assert all(ours["predicted_task"] == theirs["predicted_task"] for ours, theirs in between)
    assert sum(ours["predicted_task"] == ours["task"] for ours, _ in between) >= 8
    assert scores(quick) != scores(exact)


def test_a_run_of_few_idioms_is_exact_at_every_task_end(train, rebuilds, monkeypatch):
    monkeypatch.setattr(analytic, "FEW_IDIOMS", len(CUES))
    train(stream())
    assert rebuilds == list(range(8, 97, 8))


def test_the_end_does_not_depend_on_the_order(train):
    records = stream("offline")
    shuffled = random.Random(1).sample(records[:96], 96) + records[96:]
    ends = [train(given)[-36:] for given in (records, shuffled)]
    assert answers(ends[0]) == answers(ends[1])
    assert scores(ends[0]) == scores(ends[1])


def test_a_resumed_run_approximates_as_the_unbroken_one(train, tmp_path):
    unbroken, batches = train(stream()), iter(range(1, 99))
    with pytest.raises(Stopped, match="step 68"):
        train(stream(), out=tmp_path / "run", should_stop=lambda: next(batches) == 17)
    resumed = train(stream(), out=tmp_path / "run", resume=True)
    assert answers(resumed) == answers(unbroken)
    assert scores(resumed) == pytest.approx(scores(unbroken), abs=2e-4)
    predicted = list(clonetk.predict(stream(), str(tmp_path / "run"), top_k=2, precision="fp32"))
    assert scores(predicted) == pytest.approx(scores(unbroken[-36:]), abs=2e-4)


def test_blanks_are_encoded_ahead_in_large_batches(monkeypatch):
    monkeypatch.setattr(encoding, "_AHEAD", 10)
    blanks, sizes = [Blank(str(number), "") for number in range(30)], []

    def encode(batch):
        sizes.append(len(batch))
        return torch.tensor([[float(blank.left)] for blank in batch])

    stream_vectors = encoding.StreamVectors(encode, World(torch.device("cpu")))
    stream_vectors.prefetch(blanks[:24], blanks[24:])
    given = [stream_vectors.of_training(blanks[at : at + 2]) for at in range(0, 24, 2)]
    given += [stream_vectors.of_held_out([blank]) for blank in blanks[24:]]
    assert torch.cat(given).flatten().tolist() == list(range(30))
    assert sizes == [12, 12, 6]
