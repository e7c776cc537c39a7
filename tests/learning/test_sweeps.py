import gc
import itertools
import os
import random
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import clonetk
from clonetk.learning import sweep_plan, sweeping, training
from clonetk.learning.strategies.vanilla import Vanilla
from clonetk.learning.sweep_plan import plan_streams
from tiny_models import QUICK, tiny_stream

EXAMPLES = [
    {name: value for name, value in row.items() if name != "stream"}
    for row in tiny_stream(train=4, test=1, dev=0)
]
OFFLINE = clonetk.stream(EXAMPLES, kind="offline")
PLUG_IN = """
import clonetk, sweep_helper

class Mine(clonetk.FineTuner):
    def gradient(self, batch, random):
        raise ValueError("my mistake")
"""


def files(folder):
    """Every file's content. Whether a free lock leaves an empty file is filelock's affair."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def slots(folder):
    return sorted(path.name.rsplit(".", 2)[0] for path in folder.glob("*.jsonl"))


@pytest.fixture(autouse=True)
def quick_collections():
    """A sweep collects garbage before each run. It need not search all that the suite has made."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """`publish(name, "a")` makes that a model's newest revision, in a hub's cache kept offline."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(name, letter):
        folder, commit = tmp_path / "hub" / f"models--{name.replace('/', '--')}", letter * 40
        for file, text in {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)

    for name in ("google/flan-t5-small", "t5", "encoder"):
        publish(name, "a")
    return publish


@pytest.fixture
def faked(monkeypatch, tmp_path, publish):
    """A sweep into tmp_path/runs that trains nothing, and gives each run's arguments."""

    def sweep(examples=EXAMPLES, during=lambda: None, **options):
        calls = []

        def train(records, log_file, **arguments):
            calls.append(arguments | arguments["options"])
            during()
            log_file.write_text('{"step": 1}\n')
            for row in records[-2:]:
                yield {"id": row["id"], "step": 1, "total_steps": 1, "held_out": 2}

        monkeypatch.setattr(sweeping, "train", train)
        clonetk.sweep(examples, results=tmp_path / "runs", **options)
        return calls

    return sweep


def test_each_file_is_what_the_pipe_writes_and_no_weights_are_left(cli, tiny, tmp_path):
    flags = ["--model", tiny("t5"), "--prompt", "", "--checkpoints", 1, "--memory", 3]
    sweep = ["--strategy", "vanilla,er", "--orders", 2, "--log", tmp_path / "all"]
    result = cli("train", *sweep, "--results", tmp_path / "runs", *flags, stdin=EXAMPLES)
    assert (result.code, result.stdout) == (0, b"")
    assert "no use of" not in result.stderr
    assert result.stderr.count("runs finished and about") == 1
    stream = cli("stream", "--seed", 1, stdin=EXAMPLES).stdout
    piped = cli("train", "--strategy", "er", "--log", tmp_path / "log", *flags, stdin=stream)
    (last,) = tmp_path.glob("runs/er.boundary.order1.seed0.*")
    assert last.read_bytes() == piped.stdout
    log = (tmp_path / "log").read_bytes()
    assert (last.parent / "logs" / last.name).read_bytes() == log
    assert (tmp_path / "all").read_bytes().endswith(log)
    assert len(files(tmp_path / "runs")) == 2 * 4 + len([".gitignore", "clonetk.json"])
    assert len(cli("table", tmp_path / "runs", "--format", "csv").stdout.splitlines()) == 1 + 2


def test_weights_are_kept_when_asked_for_even_afterwards(tiny, tmp_path):
    options = {"results": tmp_path / "runs", "model": tiny("t5"), "checkpoints": 1, **QUICK}
    (result,) = clonetk.sweep(EXAMPLES, **options)
    before = files(tmp_path / "runs")
    clonetk.sweep(EXAMPLES, out=tmp_path / "models", **options)
    assert (tmp_path / "models" / result.stem / "model.safetensors").is_file()
    assert files(tmp_path / "runs") == before


def test_orders_are_the_first_seeds_that_differ():
    def order(stream):
        return tuple(dict.fromkeys(row["task"] for row in stream))

    firsts = {}
    for seed in range(100):
        firsts.setdefault(order(clonetk.stream(EXAMPLES, seed=seed)), seed)
    streams = [make() for make in plan_streams(EXAMPLES, 6, False)]
    assert [stream[0]["stream_seed"] for stream in streams] == [*firsts.values()] != [*range(6)]
    with pytest.raises(clonetk.UsageError, match="only 6 orders"):
        plan_streams(EXAMPLES, 7, False)
    grouped = clonetk.stream(EXAMPLES, tasks_per_group=2)
    with pytest.raises(clonetk.UsageError, match="only 3 orders"):
        plan_streams(grouped, 4, False)
    assert len({order(make())[2] for make in plan_streams(grouped, 3, False)}) == 3


def test_a_given_stream_is_used_as_it_is_or_lends_its_kind(faked, tmp_path):
    stream = clonetk.stream(EXAMPLES, kind="no-boundary", tasks_per_group=2, seed=7)
    faked(stream)
    faked(stream, orders=1)
    assert slots(tmp_path / "runs") == [f"vanilla.no-boundary-by2.order{n}.seed0" for n in (0, 7)]


def test_each_strategy_gets_the_settings_that_suit_it(faked):
    options = {"replay-size": "2", "er:lr": "0.5", "analytic:model": "encoder"}
    calls = faked(strategy="er,lwf,analytic", options=options, model="t5", lr=0.1, memory=3)
    names = ("strategy", "model", "lr", "memory", "replay_size")
    assert [tuple(map(call.get, names)) for call in calls] == [
        ("er", "t5", "0.5", 3, "2"),
        ("lwf", "t5", 0.1, None, None),
        ("analytic", "encoder", None, None, None),
    ]


def test_a_strategy_that_needs_boundaries_is_refused_a_stream_with_none(faked, tmp_path):
    with pytest.raises(clonetk.UsageError, match="lwf needs task boundaries"):
        faked(OFFLINE, strategy="er,lwf")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--strategy vanilla,er", "--results"),
        ("--orders 2", "--results"),
        ("--results R --run x", "one label"),
        ("--results R --strategy er,er", "same name"),
        ("--results R --strategy er,nope", "cannot be nope"),
        ("--results R --strategy er,ewc --set typo=1", "no option 'typo'"),
        ("--results R --strategy er --set agem:lr=1", "one of the sweep's"),
        ("--results R --epochs 2", "needs an offline stream"),
        ("--results R --eval-split dev", "no dev examples"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(cli, tmp_path, flags, message):
    words = [tmp_path / "runs" if word == "R" else word for word in flags.split()]
    result = cli("train", *words, stdin=EXAMPLES)
    assert result.code and message in result.stderr
    assert not (tmp_path / "runs").exists()


def test_only_what_is_missing_or_cut_short_is_run_again(faked, tmp_path):
    assert len(faked(strategy="vanilla,er", orders=2)) == 4
    assert faked(strategy="er", memory=50, micro_batch=1, checkpoints=5) == []
    assert len(faked(strategy="vanilla,er,agem", orders=3)) == 5
    assert len(faked(seed=1) + faked(OFFLINE, epochs=2)) == 2
    result = min(tmp_path.glob("runs/*.jsonl"))
    result.write_text(result.read_text().splitlines()[0])
    assert len(faked(strategy="vanilla,er,agem", orders=3)) == 1
    assert len(slots(tmp_path / "runs")) == 11


@pytest.mark.parametrize("change", ["data", "setting", "checkpoints", "code", "helper", "model"])
def test_outdated_results_are_set_aside_and_come_back(faked, tmp_path, change):
    paths = {"code": "my.py", "helper": "sweep_helper.py", "model": "model/config.json"}
    (tmp_path / "model").mkdir()
    for part, name in paths.items():
        (tmp_path / name).write_text(PLUG_IN if part == "code" else "")
    mine = {"strategy": f"{tmp_path}/my.py:Mine", "model": str(tmp_path / "model")}
    faked(strategy="er")
    faked(**mine, orders=2)
    runs = tmp_path / "runs"
    before = {name: text for name, text in files(runs).items() if name.endswith(".jsonl")}
    changes = {"data": {"examples": EXAMPLES[1:]}, "setting": {"lr": 0.5}}
    changes["checkpoints"] = {"checkpoints": 2}
    edited = tmp_path / paths.get(change, "other")
    original = edited.read_text() if change in paths else ""
    edited.write_text(original + "\n# edited")

    assert len(faked(**mine, **changes.get(change, {}))) == 1
    kept = [] if change == "data" else ["er.boundary.order0.seed0"]
    assert slots(runs) == [*kept, "my-Mine.boundary.order0.seed0"]
    assert len(slots(runs / "earlier")) == 3 - len(kept)

    edited.write_text(original)
    assert faked(**mine, orders=2) + faked(strategy="er") == []
    assert before.items() <= files(runs).items()
    assert (len(slots(runs)), len(slots(runs / "earlier"))) == (3, 1)


def test_another_release_outdates_every_result(faked, tmp_path, monkeypatch):
    faked(strategy="vanilla,er")
    monkeypatch.setattr(sweep_plan, "VERSION", "99.0")
    assert len(faked(strategy="er")) == 1
    assert (len(slots(tmp_path / "runs")), len(slots(tmp_path / "runs/earlier"))) == (1, 2)


def test_another_accepted_answer_outdates_every_result(faked, tmp_path):
    faked(strategy="er")
    faked([row | {"other_targets": ["so"]} for row in EXAMPLES])
    assert slots(tmp_path / "runs") == ["vanilla.boundary.order0.seed0"]


def test_an_edited_model_outdates_its_results_in_other_sweeps_too(faked, tmp_path):
    weights = tmp_path / "model.safetensors"
    weights.write_text("first")
    faked(OFFLINE, strategy="er", model=str(tmp_path))
    weights.write_text("second")
    faked(strategy="agem", model=str(tmp_path))
    assert slots(tmp_path / "runs") == ["agem.boundary.order0.seed0"]


def test_a_hub_model_s_new_revision_is_never_mixed_with_the_last(faked, publish, tmp_path):
    faked(strategy="er", model="t5")
    publish("t5", "b")
    faked(strategy="agem", model="t5")
    assert slots(tmp_path / "runs") == ["agem.boundary.order0.seed0"]
    with pytest.raises(clonetk.ClonetkError, match="1 of 3 runs failed: er"):
        faked(strategy="agem,vanilla,er", model="t5", during=lambda: publish("t5", "c"))
    with pytest.raises(clonetk.DataError, match="not in the cache"):
        faked(model="absent")
    assert len(slots(tmp_path / "runs")) == 2


def test_a_plug_in_s_option_may_be_named_like_a_flag_of_train(tiny, tmp_path):
    @dataclass(frozen=True)
    class Settings(clonetk.TuningSettings):
        top_k: int = clonetk.setting(1, "Examples to replay.")

    class Mine(Vanilla):
        settings_type = Settings

    options = {"model": tiny("t5"), "checkpoints": 1, "options": {"top_k": "3"}, **QUICK}
    first = next(
        clonetk.read_records(clonetk.sweep(EXAMPLES, strategy=Mine, results=tmp_path, **options))
    )
    assert (first["setting_top_k"], first.get("alternatives")) == (3, None)


def test_a_run_that_a_later_sweep_has_outdated_does_not_join_its_results(faked, tmp_path):
    with pytest.raises(clonetk.DataError, match="a later sweep"):
        faked(during=lambda: faked(lr=0.5))
    assert len(slots(tmp_path / "runs")) == len(slots(tmp_path / "runs/earlier")) == 1


def test_a_failed_run_stops_no_other_and_sets_the_exit_status(cli, tiny, tmp_path):
    (tmp_path / "my.py").write_text(PLUG_IN.replace(", sweep_helper", ""))
    flags = ["--model", tiny("t5"), "--checkpoints", 1, "--results", tmp_path / "runs", "-q"]
    result = cli("train", "--strategy", f"{tmp_path}/my.py:Mine,er", *flags, stdin=EXAMPLES)
    assert result.code == 1
    assert 'my.py", line 6' in result.stderr
    assert "1 of 2 runs failed: my-Mine.boundary.order0.seed0" in result.stderr
    assert slots(tmp_path / "runs") == ["er.boundary.order0.seed0"]


def sweep_in_a_process(options, moment=None, barrier=None):
    """SIGKILL this process at its n-th batch or disk operation. Note each run that it trains."""
    torch.set_num_threads(1)
    gc.freeze()
    moments, train = itertools.count(), sweeping.train

    def fatal(function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            if next(moments) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    def noted(records, **arguments):
        with open(options["results"].with_suffix(".trained"), "a") as file:
            print(os.getpid(), arguments["out"], file=file)
        if barrier:
            barrier.wait(120)
        return train(records, **arguments)

    sweeping.train, training.Loop._predict = noted, fatal(training.Loop._predict)
    os.fsync, os.replace, os.unlink = map(fatal, (os.fsync, os.replace, os.unlink))
    clonetk.sweep(EXAMPLES, **options)


def test_kills_and_two_processes_give_the_files_of_an_unbroken_sweep(processes, tiny, tmp_path):
    options = {"strategy": "vanilla,er", "orders": 2, "model": tiny("t5", dropout=0.1), **QUICK}
    options |= {"batch_size": 6, "checkpoints": 2}
    clonetk.sweep(EXAMPLES, results=tmp_path / "unbroken", **options)

    def started(name, **more):
        arguments = [options | {"results": tmp_path / name}]
        process = processes.Process(target=sweep_in_a_process, args=arguments, kwargs=more)
        process.start()
        return process

    def exit_code(process):
        process.join()
        return process.exitcode

    for moment in random.Random(0).sample(range(10, 70), 3):
        assert exit_code(started("killed", moment=moment)) == -signal.SIGKILL
    clonetk.sweep(EXAMPLES, results=tmp_path / "killed", **options)
    assert files(tmp_path / "killed") == files(tmp_path / "unbroken")

    barrier = processes.Barrier(2)
    assert list(map(exit_code, [started("shared", barrier=barrier) for _ in "ab"])) == [0, 0]
    assert files(tmp_path / "shared") == files(tmp_path / "unbroken")
    trained = [line.split() for line in (tmp_path / "shared.trained").read_text().splitlines()]
    assert (len(trained), *(len(set(column)) for column in zip(*trained, strict=True))) == (4, 2, 4)


def test_a_job_waits_for_another_s_run_and_tries_it_if_that_gives_up(faked, tmp_path, monkeypatch):
    faked()
    (result,) = tmp_path.glob("runs/*.jsonl")
    result.unlink()
    lock = FileLock(tmp_path / "runs/.work" / f"{result.stem}.lock")
    lock.acquire()
    monkeypatch.setattr(sweeping.time, "sleep", lambda seconds: lock.release())
    assert [call["strategy"] for call in faked(strategy="vanilla,er")] == ["er", "vanilla"]


def test_a_stored_sweep_opens_and_keeps_its_result_when_outdated(faked, tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "sweep-1"
    (score,) = clonetk.evaluate(clonetk.read_records(stored))
    assert (score["strategy"], score["memory"]) == ("er", 10)
    folder = shutil.copytree(stored, tmp_path / "runs")
    faked()
    kept = {name: content for name, content in files(stored).items() if name != "clonetk.json"}
    assert files(folder / "earlier") == kept
