"""What the benchmarks share: finding the real data, timing a command, and printing a ratio."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLONETK = [sys.executable, "-m", "clonetk"]


def data_folder():
    return Path(os.environ.get("CLONETK_DATA", ROOT.parent / "shared" / "data"))


def data(name):
    """A file or folder of real data; without it the benchmark ends, saying why."""
    path = data_folder() / name
    if not path.exists():
        print(f"skipped: needs {name}; set CLONETK_DATA to the folder that holds it")
        sys.exit(0)
    return path


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def measure(command, stdout=os.devnull, env=None):
    """Run a command to its end, with its output in the file `stdout`."""
    with open(stdout, "wb") as out:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak)


def report(name, ours, peer_name, peer, unit="s"):
    """Print our cost beside a peer's, and the ratio both ways round."""
    print(
        f"{name}: {ours:.2f} {unit}; {peer_name}: {peer:.2f} {unit}; "
        f"ours/peer {ours / peer:.2f}, peer/ours {peer / ours:.2f}",
        flush=True,
    )
