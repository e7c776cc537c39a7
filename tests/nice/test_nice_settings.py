import inspect
import math
import subprocess
import sys

import pytest
import typer

import clonetk
from clonetk import UsageError
from clonetk.cli.app import app
from clonetk.core.settings import flag
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.settings import MiningSettings

COMMANDS = ["mine-nice", "find", "measure", "substitute"]


def function_of(command):
    return getattr(clonetk, command.replace("-", "_"))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_keyword_is_a_flag(command):
    parameters = inspect.signature(function_of(command)).parameters
    keywords = {name for name, one in parameters.items() if one.kind is one.KEYWORD_ONLY}
    options = typer.main.get_command(app).get_command(None, command).params
    assert set(map(flag, keywords - {"bad"})) <= {name for one in options for name in one.opts}
    assert {"lines", "where", "language", "index"} <= keywords
    assert parameters["lines"].default == "auto"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_misspelt_keyword_is_an_error(command):
    with pytest.raises(TypeError, match="langauge"):
        function_of(command)(["by and large"], langauge="en")


@pytest.mark.parametrize(
    ("command", "name", "value", "wanted"),
    [
        ("mine-nice", "theta", 0.5, "at least 1"),
        ("mine-nice", "theta", math.nan, "at least 1"),
        ("mine-nice", "max_words", 33, "at least 2 and at most 32"),
        ("mine-nice", "min_words", 9, "above --max-words"),
        ("find", "per_expression", -1, "at least 0"),
        ("find", "seed", 2**32, "below 4,294,967,296"),
        ("substitute", "sentences", 0, "at least 1"),
    ],
)
def test_a_flag_and_its_keyword_have_the_same_bounds(cli, command, name, value, wanted):
    with pytest.raises(UsageError, match=wanted):
        function_of(command)(["by and large"], **{name: value})
    result = cli(command, flag(name), value)
    assert result.code == 2 and wanted in result.stderr


def test_only_options_that_are_given_enter_an_index():
    assert CorpusOptions().in_manifest() == {}
    options = CorpusOptions(lines="wrapped", metadata="a.csv", where=("b=2", "a=1"), language="fr")
    assert options.in_manifest() == {"where": ["a=1", "b=2"], "language": "fr"}
    assert options.needing_corpus() == ["metadata"]


def test_only_word2vec_records_its_seed():
    merging = {"theta": 10.0, "min_count": None, "max_words": 8, "triples": True}
    assert MiningSettings(seed=3).recorded(2) == merging | {"vectors": "counts"}
    word2vec = {"epochs": None, "seed": 3, "vectors": "word2vec", "repeatable": False}
    assert MiningSettings(seed=3, vectors="word2vec").recorded(2) == merging | word2vec


def test_the_flags_need_no_numba():
    program = (
        "import sys, typer, clonetk.cli.app as cli\n"
        f"for name in {COMMANDS}: typer.main.get_command(cli.app).get_command(None, name)\n"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False"]
