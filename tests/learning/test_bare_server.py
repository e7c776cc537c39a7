"""`make gpu` must run on a server that has a model's packages and a few small wheels."""

import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
# transformers itself brings filelock, httpx2, huggingface-hub, numpy, regex, rich, safetensors
# and typer, and torch brings jinja2.
PRESENT = {"accelerate", "filelock", "lazy-loader", "numpy", "orjson", "peft", "regex", "rich"}
PRESENT |= {"httpx2", "lemminflect", "safetensors", "scipy", "torch", "transformers", "typer"}
PRESENT |= {"conllu", "huggingface-hub", "jinja2"}
PROGRAM = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
sys.path.append("benchmarks")
runpy.run_path("benchmarks/bench_gpu.py", run_name="__main__")
"""


def normal(name):
    return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")


def test_the_tiny_gpu_job_runs_with_no_other_dependency():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    absent = set(map(normal, declared)) - PRESENT
    blocked = [
        module
        for module, packages in packages_distributions().items()
        if absent & set(map(normal, packages))
    ]
    assert {"gensim", "numba", "nltk", "HanTa", "icu4py", "lxml", "chardet"} <= set(blocked)
    blocked.append("sklearn")  # Older transformers imports it if it is there, and it needs others.
    command = [sys.executable, "-c", PROGRAM, " ".join(blocked), "--tiny"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        command, cwd=ROOT / "tests", env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "5 passed" in result.stdout
    assert result.stdout.count(" examples a second") == 26
