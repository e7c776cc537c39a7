import json
from dataclasses import dataclass
from functools import cache

import pytest
from hypothesis import settings

from benchmarks.measure import data_folder
from clonetk.cli.jobs import let_idle_threads_sleep

let_idle_threads_sleep()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    stdout: bytes
    stderr: str

    @property
    def records(self):
        assert self.code == 0, self.stderr
        return [json.loads(line) for line in self.stdout.split(b"\n") if line]


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. `stdin` is text, bytes, or a list of records."""
    # Imported here, because the GPU tests must run without the other commands' packages.
    from typer.testing import CliRunner

    from clonetk.cli.app import app

    def run(*arguments, stdin=b""):
        if isinstance(stdin, list):
            stdin = "".join(json.dumps(record) + "\n" for record in stdin)
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        return Result(result.exit_code, result.stdout_bytes, result.stderr)

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets."""
    if not data_folder().is_dir():
        pytest.skip("needs the real data sets: set CLONETK_DATA to their folder")
    return data_folder()


@pytest.fixture(scope="session", autouse=True)
def cache_for_wider_fixtures(tmp_path_factory):
    """Fixtures of a module or a session are set up before `private_cache`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLONETK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLONETK_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny("t5")` is the folder of a tiny random model."""
    from tiny_models import save_tiny_model

    @cache
    def folder(kind, dropout=0.0):
        return save_tiny_model(kind, tmp_path_factory.mktemp("models") / f"tiny-{kind}", dropout)

    return folder


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content):
        path = tmp_path / "my file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def indexed(tmp_path):
    """Index text or bytes, without mining."""
    from clonetk.corpus.settings import CorpusOptions
    from clonetk.corpus.sources import open_corpus
    from clonetk.corpus.store import index_of

    def build(content, lines="auto", bad=None, **options):
        path = tmp_path / "corpus"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_corpus(path, CorpusOptions(lines=lines, **options)) as corpus:
            return index_of(corpus, bad=bad)

    return build


@pytest.fixture
def shard_bytes(monkeypatch):
    """`shard_bytes(100)` cuts each corpus that is indexed afterwards into shards that small."""
    return lambda size: monkeypatch.setattr("clonetk.corpus.building.pieces.SHARD_BYTES", size)


@pytest.fixture
def fill_gpu_at(monkeypatch):
    """`fill_gpu_at(Class, "method")` makes that method fail as it does on a full GPU."""
    import torch

    def fail(*arguments, **keywords):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    return lambda owner, method: monkeypatch.setattr(owner, method, fail)
