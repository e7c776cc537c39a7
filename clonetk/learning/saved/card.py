"""The model card of a saved run: what it is, how to use it, and what is not shared."""

import re
import shlex
from pathlib import Path, PurePath

import orjson

from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.trainee import ADAPTER_FOLDER
from clonetk.learning.learner import Learner
from clonetk.learning.saved.manifest import MEMORY_FILE
from clonetk.records.schemas.results import ResultFields


def model_card(learner: Learner, fields: ResultFields, out: Path, base: Path | None) -> str:
    """The card's text. `base` is the run that --from named."""
    model, name = str(fields["model"]), out.resolve().name
    front = ["library_name: transformers", "tags:", "- clonetk", "- idioms"]
    # The hub refuses a base model that is not one of its names.
    if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", model) and not Path(model).exists():
        front.append(f"base_model: {orjson.dumps(model).decode()}")
    signature = fields["signature"].replace(f"|model:{model}|", f"|model:{PurePath(model).name}|")
    parts = [
        "\n".join(["---", *front, "---"]),
        "# A model that fills a blank with an idiom",
        "clonetk trained it with these settings:",
        _block(signature.replace("|", "\n")),
        "## Use",
        _block(f"clonetk predict examples.jsonl --model {shlex.quote(name)}", "sh"),
    ]
    if isinstance(learner, FineTuner):
        parts += _plain_use(learner, name, base)
    else:
        parts.append(
            "The weights are the base model's, unchanged. What was learned is in "
            "`analytic.json` and `analytic.safetensors`, which only clonetk reads."
        )
    return "\n\n".join([*parts, *_sentences(learner)]) + "\n"


def _plain_use(learner: FineTuner, name: str, base: Path | None) -> list[str]:
    settings, filler = learner.settings, learner.trainee.filler
    parts = [
        "It was taught with this prompt:" if settings.prompt else "It was taught with no prompt.",
        *([_block(settings.prompt)] if settings.prompt else []),
        f"It writes the {settings.target}. In the sentence, this token stands for the blank:",
        _block(filler.mask_token),
        "With plain transformers, from the folder above this one:",
        _block(filler.usage_example(name, settings.beams), "python"),
    ]
    if settings.lora:
        origin = "the saved run that it went on from" if base else "the model that it started from"
        parts += [
            f"The weights here have LoRA merged in. `{ADAPTER_FOLDER}/` holds the adapter alone, "
            f"for peft's `PeftModel.from_pretrained`. Its base is {origin}:",
            _block(base.resolve().name if base else _without_folder(settings.model)),
        ]
    return parts


def _sentences(learner: Learner) -> list[str]:
    files = ["- `clonetk-state/predictions.jsonl`: the test (or dev) sentences, with all fields."]
    if not isinstance(learner, FineTuner):
        last = "`analytic.json` lists the idioms and their forms, but no sentences."
    else:
        last = "The weights may also have memorised some training text."
        if learner.settings.memory:
            files.append(f"- `{MEMORY_FILE}`: training sentences, kept for replay.")
        if not type(learner).__module__.startswith("clonetk."):
            stem = f"clonetk-{type(learner).__name__}"
            files.append(
                f"- `{stem}.*`, if present: the strategy's own state, which may hold some."
            )
    return [
        "## Files that hold sentences",
        "The model works without them. `.gitignore` keeps them out of git and off the hub.",
        "\n".join(files),
        last,
    ]


def _without_folder(model: str) -> str:
    return Path(model).resolve().name if Path(model).exists() else model


def _block(text: str, language: str = "text") -> str:
    """A fenced block, whose fence is longer than any run of backticks in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
