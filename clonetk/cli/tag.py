"""`clonetk tag`"""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Rejects, SkipBad, emit, write_text
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.idioms.heads import TagArguments
from clonetk.records import BadRows


@with_flags(flags_of(TagArguments))
def tag(
    corpus: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS]...",
            help="Files or folders, or stdin. With --learn, the tagged files.",
        ),
    ] = None,
    *,
    fill: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write this .cupt or BIO file back, with its tags predicted."
        ),
    ] = None,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Find the multiword expressions in a text, with no list.

    Writes occurrences, each with its `gaps` and `probability`. English needs no training.

    \b
    Examples:
      clonetk tag story.txt | clonetk export --to html --text story.txt > story.html
      clonetk tag --learn train.cupt --out head/
      clonetk tag --fill test.cupt --model head/ | clonetk evaluate --gold test.cupt
    """
    if fill is None:
        with BadRows(skip_bad, rejects) as bad:
            emit(clonetk.tag(corpus, bad=bad, **settings), flush=True)
    elif corpus or skip_bad or rejects:
        fix = "Name no corpus, and leave out --skip-bad and --rejects."
        raise UsageError("--fill writes one file back whole", fix)
    else:
        write_text(clonetk.fill_tags(fill, **settings))
