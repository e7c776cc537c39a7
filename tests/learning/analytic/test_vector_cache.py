import multiprocessing
import shutil
import sys

import pytest
import torch

import clonetk
from clonetk.learning.analytic.encoding import VectorCache
from clonetk.models.blanks import Blank
from clonetk.models.encoder import BlankEncoder, MaskEncoder
from frozen_models import cued_examples, save_frozen_model
from tiny_models import tiny_stream

CPU = torch.device("cpu")
BLANKS = list(dict.fromkeys(example.blank for example in cued_examples(4, seed=0)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_frozen_model("bert", tmp_path_factory.mktemp("bert"))


@pytest.fixture
def encoded(monkeypatch):
    """The blanks that any encoder is really given."""
    given, encode = [], BlankEncoder.encode

    def spy(self, blanks):
        given.extend(blanks)
        return encode(self, blanks)

    monkeypatch.setattr(BlankEncoder, "encode", spy)
    return given


def test_a_second_run_encodes_nothing_and_predicts_the_same(model, encoded, tmp_path):
    def train(**options):
        encoded.clear()
        options |= {"model": model, "strategy": "analytic", "precision": "fp32", "top_k": 3}
        return list(clonetk.train(tiny_stream(), **options)), len(encoded)

    plain, count = train(no_cache=True)
    assert not (tmp_path / "cache").exists()
    assert [train(), train(), train(no_cache=True)] == [(plain, count), (plain, 0), (plain, count)]
    assert train(seed=3, random_features="relu", random_width=20)[1] == 0


def test_two_runs_at_once_share_what_either_encodes(model, encoded):
    encoder = MaskEncoder(model, CPU)
    one, other = VectorCache(encoder), VectorCache(encoder)
    first, second = one.encode(BLANKS[:5]), other.encode(BLANKS[3:])
    again = one.encode([*BLANKS[::-1], BLANKS[0]])
    assert encoded == BLANKS
    assert torch.equal(again[:-1].flip(0), torch.cat([first, second[2:]]))
    assert one.encode([]).shape == (0, encoder.size)


def test_the_cache_follows_the_weights_and_settings_and_not_the_folder(model, tmp_path):
    usual = MaskEncoder(model, CPU).fingerprint()
    moved = MaskEncoder(str(shutil.copytree(model, tmp_path / "moved")), CPU)
    assert moved.fingerprint() == usual
    moved.model.get_input_embeddings().weight.data[7, 0] += 1e-3
    reset = MaskEncoder(model, CPU)
    reset.model.config.layer_norm_eps = 0.1
    others = (moved, reset, MaskEncoder(model, CPU, torch.bfloat16))
    assert len({usual, *(encoder.fingerprint() for encoder in others)}) == 4
    assert moved.key(Blank("the idea ", " .")) != moved.key(Blank("the ", " idea ."))


@pytest.mark.parametrize("damage", ["cut", "deleted", "unfinished"])
def test_a_damaged_file_is_only_a_miss(model, encoded, damage):
    encoder = MaskEncoder(model, CPU)
    cache = VectorCache(encoder)
    expected = cache.encode(BLANKS)
    cache.encode(BLANKS)
    (path,) = cache.folder.iterdir()
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-100])
    elif damage == "deleted":
        shutil.rmtree(cache.folder)
    else:
        path.rename(path.with_name(f".{path.name}.7.partial"))
    for reader in cache, VectorCache(encoder):
        assert torch.equal(reader.encode(BLANKS), expected)
    assert encoded == 2 * BLANKS
    assert [path.suffix for path in cache.folder.iterdir()] == [".safetensors"]


def test_a_cache_that_cannot_be_written_draws_one_warning(model, saved, monkeypatch, caplog):
    monkeypatch.setenv("CLONETK_CACHE", str(saved("a file, and no folder")))
    encoder = MaskEncoder(model, CPU)
    cache = VectorCache(encoder)
    for blanks in BLANKS[:3], BLANKS:
        assert torch.equal(cache.encode(blanks), encoder.encode(blanks))
    assert caplog.text.count("cannot be kept") == 1


class Numbers:
    """An encoder whose blanks are numbers, so that a forked process runs no model."""

    def fingerprint(self):
        return "numbers"

    def key(self, number):
        return number.to_bytes(2)

    def encode(self, numbers):
        return torch.tensor([[number, -number] for number in numbers], dtype=torch.float32)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_two_processes_fill_one_cache():
    def fill(step):
        cache, batches = VectorCache(Numbers()), [range(n, n + 5) for n in range(40)][::step]
        sys.exit(not all(torch.equal(cache.encode(b), Numbers().encode(b)) for b in batches))

    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=fill, args=[step]) for step in (1, -1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    cache = VectorCache(Numbers())
    files = set(cache.folder.iterdir())
    assert torch.equal(cache.encode(range(44)), Numbers().encode(range(44)))
    assert set(cache.folder.iterdir()) == files
