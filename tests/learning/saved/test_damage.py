"""Each stored file is cut, altered and removed in turn. The result is the same, or a refusal."""

import random
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch

import clonetk
from benchmarks.measure import ROOT
from clonetk.learning.analytic.encoding import VectorCache
from clonetk.learning.training import Stopped
from clonetk.models.encoder import MaskEncoder
from frozen_models import cued_examples, save_frozen_model
from tiny_models import QUICK, tiny_stream

STREAM = tiny_stream(train=3, test=1, dev=0)
USES = [row | {"usage": "literal" if n % 2 else "figurative"} for n, row in enumerate(STREAM)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def damaged(content, chance):
    """The content cut short, with a bit flipped, with a digit changed, and removed."""
    yield content[: chance.randrange(len(content))]
    digits = [place for place, byte in enumerate(content[:4096]) if chr(byte) in "0123456789"]
    for place in chance.randrange(len(content)), chance.choice(digits or [0]):
        yield content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
    yield None


def refusals(folder, use, pattern="**/[!.]*"):
    """The files whose damage was refused every time. Any answer is that of the sound folder."""
    sound = shutil.copytree(folder, "sound")
    right, chance, refused = use(), random.Random(0), {}
    for file in sorted(filter(Path.is_file, Path(sound).glob(pattern))):
        name = file.relative_to(sound).as_posix()
        for content in damaged(file.read_bytes() or b" ", chance):
            shutil.rmtree(folder)
            path = Path(shutil.copytree(sound, folder), name)
            path.unlink()
            if content is not None:
                path.write_bytes(content)
            try:
                assert use() == right, name
                refused[name] = False
            except clonetk.ClonetkError:
                refused.setdefault(name, True)
    return {name for name, always in refused.items() if always}


def scores(predictions):
    return [(one["prediction"], one["alternative_scores"], one["setup"]) for one in predictions]


@pytest.mark.parametrize(
    ("options", "own"),
    [
        (QUICK | {"strategy": "vanilla"}, set()),
        (QUICK | {"strategy": "er", "lora": 2}, set()),
        ({"strategy": "analytic"}, {"analytic.json", "analytic.safetensors"}),
    ],
    ids=["fine-tuned", "lora", "analytic"],
)
def test_predicting_with_a_damaged_run(tiny, options, own):
    list(clonetk.train(STREAM, model=tiny("t5"), out="run", checkpoints=1, **options))
    refused = refusals(
        "run", lambda: scores(clonetk.predict(STREAM[:1], "run", split="all", top_k=2))
    )
    assert refused >= {"model.safetensors", "tokenizer.json", "generation_config.json", *own}


def test_going_on_from_a_damaged_run(tiny):
    options = QUICK | {"strategy": f"{ROOT}/samples/hardest.py:Hardest", "checkpoints": 1}
    list(clonetk.train(STREAM, model=tiny("t5"), out="run", **options))
    going_on = partial(clonetk.train, STREAM, from_run="run", top_k=2, **options)
    refused = refusals("run", lambda: scores(going_on()), "clonetk-*")
    assert refused == {"clonetk-memory.json", "clonetk-Hardest.json", "clonetk-Hardest.safetensors"}


def test_a_damaged_run_is_no_model_to_start_from(tiny):
    list(clonetk.train(STREAM, model=tiny("t5"), out="run", checkpoints=1, **QUICK))
    weights = Path("run/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"more")
    with pytest.raises(clonetk.DataError, match=r"model\.safetensors: the file is damaged"):
        list(clonetk.train(STREAM, model="run", **QUICK))


@pytest.mark.parametrize("options", [QUICK | {"strategy": "er"}, {"strategy": "analytic"}])
def test_resuming_a_damaged_run(tiny, options):
    options = options | {"model": tiny("t5"), "out": "run", "batch_size": 3, "checkpoints": 3}
    with pytest.raises(Stopped):
        list(clonetk.train(STREAM, should_stop=lambda: True, **options))
    refused = refusals("run", lambda: list(clonetk.train(STREAM, resume=True, **options)))
    assert {Path(name).name for name in refused} >= {"learner.safetensors", "predictions.jsonl"}


def test_a_damaged_head(tmp_path):
    def use():
        shutil.rmtree("more", ignore_errors=True)
        clonetk.detect(USES, learn=True, model="head", out="more")
        return list(clonetk.detect(USES, model="more"))

    encoder = save_frozen_model("roberta", tmp_path / "encoder")
    clonetk.detect(USES, learn=True, out="head", encoder=encoder)
    assert refusals("head", use) >= {"head.safetensors", "sums.safetensors"}


@pytest.mark.parametrize("moved", range(4))
def test_a_head_that_is_killed_while_it_is_saved_is_whole(tmp_path, moved):
    def learn(name, uses):
        clonetk.detect(uses, learn=True, out=name, encoder=encoder, force=True)

    encoder = save_frozen_model("roberta", tmp_path / "encoder")
    learn("old/head", USES[:4])
    learn("new/head", USES)
    wanted = list(clonetk.detect(USES, model="new/head" if moved else "old/head"))
    aside = Path(shutil.copytree("new/head", "old/head/.clonetk-new"))
    if not moved:
        (aside / "clonetk.json").unlink()
    for name in ["sums.safetensors", "head.safetensors"][: max(moved - 1, 0)]:
        (aside / name).replace(aside.parent / name)
    assert list(clonetk.detect(USES, model="old/head")) == wanted
    learn("old/head", USES)
    assert not aside.exists()


def test_a_damaged_vector_cache_is_never_believed(tmp_path):
    encoder = MaskEncoder(save_frozen_model("bert", tmp_path / "bert"), torch.device("cpu"))
    blanks = [example.blank for example in cued_examples(1, seed=0)]
    right, chance = VectorCache(encoder).encode(blanks), random.Random(0)
    folder = VectorCache(encoder).folder
    (path,) = folder.iterdir()
    sound = path.read_bytes()
    for content in filter(None, (one for _ in range(15) for one in damaged(sound, chance))):
        shutil.rmtree(folder)
        folder.mkdir()
        path.write_bytes(content)
        assert torch.equal(VectorCache(encoder).encode(blanks), right)
