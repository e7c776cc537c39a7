import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from clonetk import mine_nice, substitute
from clonetk.core import UsageError
from clonetk.nice.mining import pipeline

WITHOUT_GENSIM = """
import sys
sys.modules["gensim"] = None
from clonetk.cli.app import main
main()
"""


def test_count_vectors_give_the_same_records_on_any_threads_and_seed(story, tmp_path):
    runs = []
    for number in (1, 3):
        with threadpool_limits(number):
            flags = {"workers": number, "seed": number, "index": tmp_path / str(number)}
            records = mine_nice(story, vectors="counts", top=0, keep_all=True, **flags)
        runs.append([record | {"index": None} for record in records])
    assert runs[0] == runs[1]
    assert {"by and large", "as it were"} <= {record["expression"] for record in runs[0]}
    assert "|triples:yes|vectors:counts|rank:combined|" in runs[0][0]["signature"]


def test_count_vectors_need_no_gensim_and_warn_of_its_flags(story, tmp_path):
    flags = ["--vectors", "counts", "--epochs", "2", "--top", "1", "--index", tmp_path / "index"]
    command = [sys.executable, "-c", WITHOUT_GENSIM, "mine-nice", story, *flags, "--no-english"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--epochs and --seed affect only --vectors word2vec" in result.stderr
    assert "epochs" not in result.stdout


def test_the_signature_of_word2vec_names_its_vectors(mined):
    settings = "|triples:yes|epochs:5|seed:0|vectors:word2vec|repeatable:yes|rank:combined|"
    assert settings in mined[0]["signature"]


def test_word2vec_in_a_folder_is_replaced_only_on_request(story, tmp_path, caplog):
    flags = {"index": tmp_path / "index", "top": 2, "workers": 1, "english": False}
    by_word2vec = mine_nice(story, vectors="word2vec", **flags)
    assert mine_nice(story, **flags) == by_word2vec
    substitute(by_word2vec, semantic=False)
    assert "other neighbours" not in caplog.text
    assert "|vectors:counts|" in mine_nice(story, vectors="counts", **flags)[0]["signature"]
    substitute(by_word2vec, semantic=False)
    assert "mined with --vectors word2vec, but the index's are counts" in caplog.text


def test_unknown_vectors_are_refused(story):
    with pytest.raises(UsageError, match=r"vectors.*glove"):
        mine_nice(story, vectors="glove")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, "counts"),
        ({"seed": 1, "rank": "pmi"}, "counts"),
        ({"rank": "paper"}, "word2vec"),
        ({"epochs": 2}, "word2vec"),
        ({"rank": "paper", "vectors": "counts"}, "counts"),
    ],
)
def test_the_paper_and_epochs_imply_word2vec(story, monkeypatch, flags, expected):
    def stop(corpus, settings, workers, **options):
        raise InterruptedError(settings.recorded(1)["vectors"])

    monkeypatch.setattr(pipeline, "mined_index", stop)
    with pytest.raises(InterruptedError, match=expected):
        mine_nice(story, **flags)
