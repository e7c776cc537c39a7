"""Translating the sentences of occurrences (NICE, section 6)."""

import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import islice
from typing import Any

from clonetk.core import DataError, UsageError, counted, digest, excerpt, log, signature, track
from clonetk.core.settings import called_with, device_setting, setting
from clonetk.models.chat import Chat, ChatArguments, ChatSettings, Reply, with_refused_parameters
from clonetk.models.chat.api import ApiChat
from clonetk.models.translation.languages import Language
from clonetk.records import checked, extended, where
from clonetk.records.schemas.expressions import OccurrenceRecord, TranslationRecord
from clonetk.text.languages import language_or_english

DEFAULT_MODEL = "google-t5/t5-small"
_PROMPT = "Translate this {} sentence into {}. Reply with the translation alone.\n\n{}"

Translator = Callable[[Sequence[str], Sequence[Language]], Iterator[Reply]]
"""Gives every sentence in the first language, then every one in the next."""


@dataclass(frozen=True)
class TranslateArguments(ChatArguments):
    occurrences: Iterable[Mapping[str, Any]]
    to: str | Sequence[str]
    _: KW_ONLY
    source: str | None = setting(
        None, "Language of the sentences.", flag="--from", shown="detected, or en", metavar="CODE"
    )
    model: str | None = setting(
        None, "A Marian, NLLB, M2M-100, T5 or chat model.", shown=DEFAULT_MODEL, metavar="NAME"
    )
    command: str | None = setting(
        None,
        "A shell command that translates line for line; {to} and {from} are filled in.",
        metavar="TEXT",
    )
    system: str | None = setting(
        None,
        "What the records call the translator; tally scores each apart.",
        shown="the model, or the program and a hash of the command",
        metavar="NAME",
    )
    beams: int = setting(4, "Beam width of a translation model.", least=1)
    device: str = device_setting()
    chat: Chat | None = None


@called_with(TranslateArguments)
def translate(asked: TranslateArguments) -> Iterator[TranslationRecord]:
    """Each occurrence once for each language, with `language`, `translation` and `system`.

    The translator is the hub `model`, a `model` behind `api`, a `chat` such as `ApiChat` (which
    `model` may name), or a shell `command` that translates line for line. `system` replaces its
    name in the records.
    """
    chat = asked.chat
    if asked.api is not None:
        if asked.model is None:
            raise UsageError("--api needs --model", "Name the model as the server does.")
        if chat:
            raise UsageError("`api` takes the place of `chat`", "Give one or the other.")
        chat = ApiChat(asked.api, asked.model, **vars(asked.only(ChatSettings)))
    if asked.command is not None and (asked.model or chat):
        raise UsageError("--command takes the place of --model and --api", "Give one or the other.")
    names = asked.to.split(",") if isinstance(asked.to, str) else asked.to
    targets = list(dict.fromkeys(map(Language.named, names)))
    records = list(map(_as_occurrence, asked.occurrences))
    if not records:
        raise DataError("there are no occurrences", "Give what `clonetk find` writes.")
    sentences = (record["sentence"] for record in records)
    source = Language.named(asked.source or language_or_english(sentences))
    if not asked.source:
        log.info("The sentences are taken to be %s; --from names another language.", source.name)
    settings: dict[str, object] = {"from": source.code}
    if (command := asked.command) is not None:
        if len(targets) > 1 and "{to}" not in command:
            cause = "--command has no {to}, so it would write the same for every language"
            raise UsageError(cause, "Put {to} in it, or give one language in --to.")
        translator = _in_turn(partial(_by_command, command, source))
        # Its arguments may hold a key, so the program's name and a hash are recorded.
        program = next((word for word in command.split() if "=" not in word), "command")
        name = f"{program}-{digest(command, 4)}"
        settings["command"] = digest(command, 8)
    elif chat is not None:
        translator = partial(_by_chat, chat, source)
        settings |= chat.settings if isinstance(chat, ApiChat) else {}
        name = asked.model or str(settings.get("model", "chat"))
    else:
        name = asked.model or DEFAULT_MODEL
        translator = _local(name, source, targets, asked)
        settings |= {"model": name, "beams": asked.beams, "max_tokens": asked.max_tokens}
    system = asked.system or name
    lines = [" ".join(record["sentence"].split()) for record in records]
    distinct = list(dict.fromkeys(lines))
    refused, replies = with_refused_parameters(translator(distinct, targets))
    if refused:
        settings |= dict.fromkeys(refused.split(",")) | {"refused": refused}
    signed = signature(system=system, **settings)
    for target in targets:
        translated = _for_each_line(lines, target, islice(replies, len(distinct)))
        for record, reply in zip(records, translated, strict=True):
            fields = TranslationRecord(
                language=target.code, translation=reply.answer, status=reply.status
            )
            if reply.status == "truncated":
                fields |= {"cut_off": True, "reply": reply.text}
            yield extended(record, fields | {"system": system, "translation_signature": signed})


def _as_occurrence(record: Mapping[str, Any]) -> OccurrenceRecord:
    occurrence = checked(record, OccurrenceRecord, "sentence")
    if not occurrence["sentence"].strip():
        raise DataError("the sentence is empty", "Remove the record.", where(record))
    if "translation" in record:  # It would be overwritten, whoever put it there.
        fix = "Translate the occurrences again with every language in --to, or rename that field."
        raise DataError("the record already has a translation", fix, where(record))
    return occurrence


def _for_each_line(lines: list[str], target: Language, replies: Iterable[Reply]) -> Iterator[Reply]:
    """Repeat the replies, one to each distinct line, for every line; and report the odd ones."""
    done: dict[str, Reply] = {}
    tracked = track(replies, f"Translating into {target.name}", len(set(lines)))
    for line in lines:
        if line not in done:
            done[line] = next(tracked)
        yield done[line]
    next(tracked, None)  # Lets the progress bar finish.
    faults: Counter[str] = Counter()
    for line, reply in done.items():
        if reply.status != "ok":
            faults[reply.status] += 1
        elif not target.is_script_of(reply.text):
            faults["not in its script"] += 1
        elif reply.text == line:
            faults["left unchanged"] += 1
    log.info("Translated %s into %s.", counted(len(done), "sentence"), target.name)
    if faults:
        listed = ", ".join(f"{count:,} {fault}" for fault, count in faults.items())
        log.warning("Of the translations into %s: %s.", target.name, listed)


def _local(
    name: str, source: Language, targets: list[Language], asked: TranslateArguments
) -> Translator:
    from clonetk.models.chat.local import LocalChat
    from clonetk.models.loading import load_config
    from clonetk.models.translation.hub import HubTranslator

    if not load_config(name).is_encoder_decoder:
        return partial(_by_chat, LocalChat(name, asked.device, asked.max_tokens), source)
    hub = HubTranslator(name, source, targets, asked.beams, asked.max_tokens, asked.device)
    return _in_turn(hub)


def _in_turn(into_one: Callable[[Sequence[str], Language], Iterable[Reply]]) -> Translator:
    return lambda sentences, targets: (reply for to in targets for reply in into_one(sentences, to))


def _by_chat(
    chat: Chat, source: Language, sentences: Sequence[str], targets: Sequence[Language]
) -> Iterator[Reply]:
    # One call for all the languages, so that an interrupted run keeps those that it finished.
    prompts = [_PROMPT.format(source.name, to.name, line) for to in targets for line in sentences]
    return iter(chat.replies(prompts))


def _by_command(
    command: str, source: Language, sentences: Sequence[str], target: Language
) -> list[Reply]:
    # Only the two codes, which are valid language tags, enter the command; sentences go by stdin.
    command = command.replace("{to}", target.code).replace("{from}", source.code)
    text = "".join(f"{sentence}\n" for sentence in sentences)
    run = subprocess.run(command, shell=True, input=text.encode(), capture_output=True)
    if run.returncode:
        said = excerpt(run.stderr.decode(errors="replace").strip().rpartition("\n")[2], 300)
        cause = f"the command ended with status {run.returncode} for {target.code}: {said}"
        raise DataError(cause, "Try it by itself on one line.")
    try:
        lines = run.stdout.decode("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise DataError("the command did not write UTF-8", "Pipe it through iconv.") from None
    if not lines[-1]:
        lines.pop()
    if len(lines) != len(sentences):
        cause = f"the command wrote {counted(len(lines), 'line')} for {len(sentences):,}"
        raise DataError(cause, "It must write one line for each that it reads, and nothing else.")
    return [Reply.of(line) for line in lines]
