"""`--scheduler`, on two worker processes that these tests start on the loopback interface."""

import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from clonetk.core import VERSION, ClonetkError
from clonetk.corpus.workers import Cluster, in_order, open_workers

FLAGS = ("--vectors", "counts", "--top", 0, "--keep-all")


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    # With no dashboard, the scheduler still serves its status, so that too stays on loopback.
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(**settings, **quiet, silence_logs=50) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


def message(result):
    assert result.code != 0
    return " ".join(result.stderr.split())


def test_a_folder_that_workers_cannot_see_is_named(client, tmp_path):
    with pytest.raises(ClonetkError, match=r"absent: the worker tcp://127.* cannot see this"):
        Cluster(client, 1).require_access([tmp_path, tmp_path / "absent"])


def test_a_worker_with_another_release_is_refused(cli, client, story, tmp_path):
    def claim(version):
        import clonetk

        clonetk.__version__ = version

    with open_workers(1, client.scheduler.address) as workers, workers.working_in(tmp_path):
        client.run(claim, "0.0.1")
        try:
            result = cli("mine-nice", story, *FLAGS, "--scheduler", client.scheduler.address)
            with pytest.raises(ClonetkError, match=r"a worker has clonetk 0\.0\.1"):
                workers.run(abs, [1], "joined later")
        finally:
            client.run(claim, VERSION)
    assert "has clonetk 0.0.1, and this is" in message(result)


def test_a_scheduler_that_does_not_answer_is_an_error(cli, story, monkeypatch):
    monkeypatch.setattr("clonetk.corpus.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        result = cli("mine-nice", story, "--scheduler", f"127.0.0.1:{ours.getsockname()[1]}")
    assert "no Dask scheduler answered" in message(result)
    assert "--scheduler is empty" in message(cli("mine-nice", story, "--scheduler", ""))


def test_without_dask_the_extra_is_named(cli, story, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'clonetk[cluster]'" in message(cli("mine-nice", story, "--scheduler", ""))


def test_the_slurm_recipe_mines_and_lets_no_one_else_in(cli, story, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "large-corpora.md").read_text()
    script = re.search(r"```bash\n(#!/bin/bash.*?)```", page, re.DOTALL)[1]
    (tmp_path / "corpus").mkdir()
    shutil.copy(story, tmp_path / "corpus")
    (tmp_path / "bin").mkdir()
    commands = {
        "srun": 'exec "$@"',
        "dask": f'exec "{sys.executable}" -m dask "$@" --host 127.0.0.1',
        "clonetk": f'exec "{sys.executable}" -m clonetk "$@"',
    }
    for name, line in commands.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / "bin" / name).chmod(0o700)
    env = os.environ | {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    paused = f'{script}echo "$keys"; read -r || true'
    with subprocess.Popen(["bash", "-c", paused], cwd=tmp_path, env=env, **pipes) as job:
        keys = Path(job.stdout.readline().strip())
        assert [path.stat().st_mode & 0o77 for path in (keys, keys / "key.pem")] == [0, 0]
        address = json.loads((keys / "scheduler.json").read_text())["address"]
        port = int(address.removeprefix("tls://127.0.0.1:"))

        # A stranger has all but the key.
        stranger = ssl.create_default_context(cafile=keys / "cert.pem")
        stranger.check_hostname = False
        with (
            socket.create_connection(("127.0.0.1", port), timeout=30) as plain,
            pytest.raises((ssl.SSLError, ConnectionError)),
            stranger.wrap_socket(plain) as secured,
        ):
            if not secured.recv(1):  # The scheduler greets those whom it lets in.
                raise ConnectionResetError
        monkeypatch.setattr("clonetk.corpus.workers.CONNECT_SECONDS", 0.5)
        assert "same keys" in message(cli("mine-nice", story, "--scheduler", address))
        unencrypted = cli("mine-nice", story, "--scheduler", f"tcp://127.0.0.1:{port}")
        assert "no Dask scheduler answered" in message(unencrypted)

        children, statuses = psutil.Process(job.pid).children(recursive=True), set()
        for held in (each for child in children for each in child.net_connections()):
            if held.status == psutil.CONN_LISTEN:
                web = HTTPConnection("127.0.0.1", held.laddr.port, timeout=30)
                with closing(web), suppress(ConnectionError):
                    web.request("GET", "/health")
                    statuses.add(web.getresponse().status)
        assert statuses == {404}
    assert (job.returncode, keys.exists()) == (0, False)
    mined = map(json.loads, (tmp_path / "candidates.jsonl").read_text().splitlines())
    alone = cli("mine-nice", story).records
    assert [(r["expression"], r["count"]) for r in mined] == [
        (r["expression"], r["count"]) for r in alone
    ]


def test_a_piped_corpus_can_be_mined_on_a_cluster(cli, client, story):
    flags = (*FLAGS, "--scheduler", client.scheduler.address)
    records = cli("mine-nice", *flags, stdin=story.read_bytes()).records
    counts = {record["expression"]: record["count"] for record in records}
    assert counts["by and large"] == story.read_text().count("by and large")


def test_threads_and_a_cluster_that_loses_a_worker_give_the_same(
    cli, client, story, tmp_path, monkeypatch, shard_bytes
):
    """This comes last, since the cluster may stay a worker short."""
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    lines = story.read_text().splitlines(keepends=True)
    for part in range(3):
        (corpus / f"{part}.txt").write_text("".join(lines[:5] + lines[part::3]))
    (corpus / "3.txt").write_bytes("He sat in the café, naïve and déçu.\n".encode("cp1252"))

    def mined(name, *flags):
        result = cli("mine-nice", corpus, *FLAGS, "--index", tmp_path / name, *flags)
        assert "3.txt is read as" in " ".join(result.stderr.split())
        return [record | {"index": None} for record in result.records]

    expected = mined("one", "--workers", 1)
    shard_bytes(25_000)
    assert mined("two", "--workers", 2) == expected

    victim, passes = min(client.run(os.getpid).values()), []

    def killing_in_the_second_merge(futures, slots):
        passes.append(slots)
        for number, result in enumerate(in_order(futures, slots)):
            if (len(passes), number) == (12, 0):
                os.kill(victim, signal.SIGKILL)
            yield result

    monkeypatch.setattr("clonetk.corpus.workers.in_order", killing_in_the_second_merge)
    assert mined("cluster", "--scheduler", client.scheduler.address) == expected
    assert passes[0] == 2
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert not list(tmp_path.glob(".*.unfinished"))
