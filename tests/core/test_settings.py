import inspect
from dataclasses import dataclass
from typing import Literal

import pytest

import clonetk
from clonetk.core.settings import CheckedSettings, setting


def test_an_optional_choice_is_none_or_one_of_its_values():
    @dataclass(frozen=True)
    class Settings(CheckedSettings):
        only: Literal["a", "b"] | None = setting(None, "Which.")

    assert (Settings().only, Settings("b").only) == (None, "b")
    with pytest.raises(clonetk.UsageError, match=r"--only cannot be c\. Give a, b\."):
        Settings("c")


@pytest.mark.parametrize("flag", ["--out", "--from", "--log"])
def test_an_empty_path_is_not_taken_for_no_path(cli, flag):
    result = cli("train", flag, "")
    assert result.code == 2 and f"{flag} cannot be empty" in result.stderr


@pytest.mark.parametrize("function", ["train", "sweep"])
def test_a_function_shows_its_own_keywords_and_takes_a_strategy_s(function):
    parameters = inspect.signature(getattr(clonetk, function)).parameters
    assert next(iter(parameters)) == "records" and parameters["top_k"].default == 1
    assert parameters["settings"].kind is inspect.Parameter.VAR_KEYWORD
