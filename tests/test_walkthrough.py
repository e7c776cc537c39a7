"""The commands of docs/researcher.md, on a few of the sample's rows and a tiny model."""

import csv
import re
import shlex
import shutil
from glob import glob
from pathlib import Path

from matplotlib.image import imread

ROOT = Path(__file__).parents[1]


def test_a_csv_and_a_plug_in_become_a_table_a_loss_curve_and_confusions(
    cli, tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.collect", lambda *_: 0)  # It takes longer than a tiny run.
    shutil.copy(ROOT / "samples/hardest.py", tmp_path)
    header, *rows = csv.reader((ROOT / "samples/vnc.csv").read_text("utf-8").splitlines())
    idioms = list(dict.fromkeys(row[1] for row in rows))[:3]
    few = [row for idiom in idioms for row in [r for r in rows if r[1:3] == [idiom, "I"]][:5]]
    with open("vnc.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *few])
    steps = (ROOT / "docs/researcher.md").read_text("utf-8").partition("\n## ")[0]
    commands = re.findall(r"^\$ clonetk (.*)", steps.replace("\\\n", ""), re.M)
    assert len(commands) == steps.count("\n$ ") <= 6

    for command in commands:
        line, _, target = command.partition(" > ")
        words = [match for word in shlex.split(line) for match in sorted(glob(word)) or [word]]
        if words[0] == "train":
            words += ["--model", tiny("t5"), "--prompt", "", "--orders", 2, "--checkpoints", 1]
        result = cli(*words)
        assert result.code == 0, result.stderr
        Path(target or "shown").write_bytes(result.stdout)

    latex = Path("table.tex").read_text("utf-8")
    assert r"\begin{tabular}" in latex
    assert all(re.search(rf"\b{name}\b", latex) for name in ("vanilla", "er", "agem", "Hardest"))
    assert len(glob("runs/*.jsonl")) == len(glob("runs/logs/*")) == 4 * 2
    assert imread("loss.png").std() > 0
    assert re.search(rf"Written.*Hardest.*{idioms[0]}", Path("shown").read_text("utf-8"), re.S)
