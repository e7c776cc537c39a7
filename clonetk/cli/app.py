"""The `clonetk` program: the table of commands, and how every one of them ends."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from clonetk.cli import corpora, datasets, judging, learning, reports, scores
from clonetk.cli.console import Stderr, reporting
from clonetk.cli.flags import flags_of
from clonetk.cli.jobs import let_idle_threads_sleep
from clonetk.core import VERSION, ClonetkError
from clonetk.core.encodings import reading_as
from clonetk.core.outputs import Command, running

# Each command's function, and the class of the settings that are its other flags (or a function
# that makes those). A class is given by name, so that a command imports only its own.
COMMANDS: dict[str, tuple[Callable[..., None], str | Callable[[], Iterable[Parameter]]]] = {
    "mask": (datasets.mask, datasets.mask_flags),
    "detect": (datasets.detect, "clonetk.idioms.heads:DetectArguments"),
    "select": (datasets.select, "clonetk.idioms.settings:SelectArguments"),
    "stream": (datasets.stream, "clonetk.idioms.settings:StreamArguments"),
    "train": (learning.train, learning.train_flags),
    "predict": (learning.predict, "clonetk.learning.settings:PredictArguments"),
    "attention": (learning.attention, "clonetk.learning.settings:AttentionArguments"),
    "evaluate": (scores.evaluate, "clonetk.scoring.evaluation:EvaluateArguments"),
    "forget": (scores.forget, "clonetk.scoring.forgetting:ForgetArguments"),
    "factors": (scores.factors, "clonetk.scoring.factors:FactorsArguments"),
    "mine-nice": (corpora.mine_nice, "clonetk.nice.settings:MineNiceArguments"),
    "substitute": (corpora.substitute, "clonetk.nice.settings:SubstituteArguments"),
    "find": (corpora.find, "clonetk.nice.settings:FindArguments"),
    "tag": (corpora.tag, "clonetk.idioms.heads:TagArguments"),
    "measure": (corpora.measure, "clonetk.nice.settings:MeasureArguments"),
    "translate": (judging.translate, "clonetk.models.translation.translating:TranslateArguments"),
    "sheet": (judging.sheet, "clonetk.judging.sheets:SheetArguments"),
    "tally": (judging.tally, "clonetk.judging.tallying:TallyArguments"),
    "table": (reports.table, "clonetk.report.settings:TableArguments"),
    "plot": (reports.plot, "clonetk.report.settings:PlotArguments"),
    "export": (reports.export, "clonetk.report.settings:ExportArguments"),
}

Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show nothing but errors.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The input's encoding, such as cp1250; by default, detected."
    ),
]


class _BuiltOnUse(TyperGroup):
    """Builds a command's flags only when that command is named."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # These stand in for the commands in `--help`, and in suggestions for a misspelt name.
        self.commands = {
            name: TyperCommand(name, help=function.__doc__)
            for name, (function, _) in COMMANDS.items()
        }

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(cmd_name)(_with_flags(cmd_name))
        return typer.main.get_command(alone)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        TyperGroup(commands=dict(self.commands)).format_commands(ctx, formatter)


app = typer.Typer(
    cls=_BuiltOnUse,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"clonetk {VERSION}")
        raise typer.Exit


@app.callback()
def clonetk(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Continual learning of idioms, and mining of conventional expressions, over JSON Lines.

    \b
    Examples:
      clonetk mask vnc.csv | clonetk stream | clonetk train --strategy er | clonetk evaluate
      clonetk mine-nice corpus/ | clonetk substitute > nice.jsonl
    """


def _with_flags(name: str) -> Callable[..., None]:
    """A command's function with all its flags. Its `**settings` get those that are given."""
    function, settings = COMMANDS[name]
    argument, *others, _ = (own := signature(function).parameters).values()
    flags = flags_of(resolve_name(settings)) if isinstance(settings, str) else settings()

    @wraps(function)
    def run(call: typer.Context, encoding: str | None, quiet: bool, **values: Any) -> None:
        command = Command(name, tuple(values[argument.name] or ()))
        given = {key: value for key, value in values.items() if key in own or value is not None}
        # In distributed training, only the first process writes messages.
        follower = os.getenv("WORLD_SIZE", "1") != "1" and os.getenv("RANK", "0") != "0"
        with (
            reporting(name, quiet or call.find_root().params["quiet"] or follower) as stderr,
            _exit_codes(stderr),
            reading_as(encoding),
            running(command),
        ):
            function(**given)

    parameters = [
        argument,
        *sorted([*flags, *others], key=lambda one: one.default is not one.empty),  # Required first.
        Parameter("encoding", Parameter.KEYWORD_ONLY, default=None, annotation=Encoding),
        Parameter("quiet", Parameter.KEYWORD_ONLY, default=False, annotation=Quiet),
        Parameter("call", Parameter.KEYWORD_ONLY, annotation=typer.Context),
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@contextmanager
def _exit_codes(stderr: Stderr) -> Iterator[None]:
    """End a failure that users are meant to read with one message, and no traceback."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    except BrokenPipeError:
        _abandon_stdout()
        raise typer.Exit(141) from None
    except ClonetkError as error:
        stderr.say(str(error), logging.ERROR)
        raise typer.Exit(error.exit_code) from None
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        stderr.say(f"{where}{error.strerror or error}", logging.ERROR)
        _abandon_stdout()
        raise typer.Exit(1) from None


def _abandon_stdout() -> None:
    """Drop output that cannot be written, or Python would try again at exit and say so."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    let_idle_threads_sleep()
    app(prog_name="clonetk")
