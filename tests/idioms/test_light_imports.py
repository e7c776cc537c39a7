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
