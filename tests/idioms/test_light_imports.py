import subprocess
import sys

from benchmarks.measure import ROOT

SCRIPT = """
import sys
import clonetk
examples = list(clonetk.mask(clonetk.read_dataset("samples/vnc.csv")))
clonetk.stream(clonetk.select(examples, tasks=2))
predictions = list(clonetk.read_records("tests/fixtures/records-0.1.0/predictions.jsonl"))
for command in (clonetk.evaluate, clonetk.forget, clonetk.factors):
    command(predictions)
import clonetk.cli.app
print(*sorted({"torch", "transformers", "gensim"} & sys.modules.keys()))
"""


def test_the_commands_without_a_model_import_no_model_library():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, check=True)
    assert done.stdout.strip() == b""


def imported_by(*arguments):
    program = (
        "import atexit, sys\n"
        "from clonetk.cli.app import main\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "main()"
    )
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, text=True)
    return set(done.stderr.split())


def test_help_imports_no_command_and_a_command_no_other():
    assert not imported_by("--help") & {"clonetk.idioms", "clonetk.records", "clonetk.learning"}
    modules = imported_by("evaluate", "tests/fixtures/records-0.1.0/predictions.jsonl")
    assert "clonetk.scoring.evaluation" in modules
    assert not modules & {"clonetk.learning", "clonetk.models", "nltk"}
