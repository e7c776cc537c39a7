"""The `clonetk` program: the table of commands, and how every one of them ends."""

import inspect
import logging
import os
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from clonetk.cli.console import reporting
from clonetk.cli.jobs import let_idle_threads_sleep
from clonetk.core import VERSION, ClonetkError
from clonetk.core.encodings import reading_as
from clonetk.core.outputs import Command, running

# `clonetk mine-nice` is the function `mine_nice` in `cli/mine_nice.py`. The first line of each
# docstring is repeated here, so that `--help` imports none of them.
COMMANDS = {
    # CLoNE
    "mask": "Turn an idiom data set into examples, each with its idiom masked.",
    "detect": "Tell literal from figurative uses of idioms.",
    "select": "Choose the tasks of a continual data set.",
    "stream": "Put the training examples in the order to learn them.",
    "train": "Learn a stream in order, and predict its held-out examples at each checkpoint.",
    "predict": "Fill in examples, or plain lines that hold <mask>, without training.",
    "attention": "Measure where a fine-tuned model looks while it writes the phrase.",
    "evaluate": "Score predictions: accuracy, BLEU and ROUGE.",
    "forget": "Measure forgetting across a run's checkpoints.",
    "factors": "Regress each task's accuracy on what might explain it.",
    # NICE
    "mine-nice": "Mine a corpus for candidate conventional expressions, best first.",
    "substitute": "Measure how expressions bear substitution: naturalness and semantic shift.",
    "find": "Find the sentences of a corpus that use the expressions on stdin.",
    "tag": "Find the multiword expressions in a text, with no list.",
    "measure": "Measure the frequency, association, keyness or collocates of expressions.",
    # Reports
    "translate": "Add translations to occurrences, with a model, a chat API or any program.",
    "sheet": (
        "Write a CSV in which people judge candidates, occurrences, predictions or translations."
    ),
    "tally": "Count filled sheets, one for each judge (CSV or xlsx).",
    "table": "Lay out any results as the papers do.",
    "plot": "Draw a stream, learning curves, an attention map, or the NICE study's figures.",
    "export": "Write a page to read, a glossary, tagged text or a Hugging Face data set.",
}

Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show nothing but errors.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The input's encoding, such as cp1250; by default, detected."
    ),
]


class _LoadedOnUse(TyperGroup):
    """Imports a command's module, and builds its options, only when that command is named."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # These stand in for the commands in `--help`, and in suggestions for a misspelt name.
        self.commands = {name: TyperCommand(name, help=line) for name, line in COMMANDS.items()}

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        function = getattr(import_module(f"clonetk.cli.{name}"), name)
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(cmd_name)(_guarded(cmd_name, function))
        return typer.main.get_command(alone)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        TyperGroup(commands=dict(self.commands)).format_commands(ctx, formatter)


app = typer.Typer(
    cls=_LoadedOnUse,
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


def _guarded(name: str, function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--encoding` and `--quiet`, its messages, and its exit codes."""

    @wraps(function)
    def run(call: typer.Context, encoding: str | None, quiet: bool, **arguments: Any) -> None:
        # In distributed training, only the first process writes messages.
        follower = os.getenv("WORLD_SIZE", "1") != "1" and os.getenv("RANK", "0") != "0"
        quiet = quiet or call.find_root().params["quiet"] or follower
        with reporting(name, quiet) as stderr, warnings.catch_warnings():
            if quiet:
                warnings.simplefilter("ignore")
            try:
                with reading_as(encoding), running(Command(name, _arguments(call))):
                    function(**arguments)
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

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *inspect.signature(function).parameters.values(),
        inspect.Parameter("encoding", keyword, default=None, annotation=Encoding),
        inspect.Parameter("quiet", keyword, default=False, annotation=Quiet),
        inspect.Parameter("call", keyword, annotation=typer.Context),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _arguments(context: typer.Context) -> tuple[str, ...]:
    """What the command was given besides its flags, which is always its input."""
    names = [each.name for each in context.command.params if each.param_type_name == "argument"]
    values = [context.params[name] or () for name in names if name]
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return tuple(str(each) for given in lists for each in given)


def _abandon_stdout() -> None:
    """Drop output that cannot be written, or Python would try again at exit and say so."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    let_idle_threads_sleep()
    app(prog_name="clonetk")
