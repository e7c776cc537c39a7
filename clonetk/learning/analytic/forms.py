"""The phrases that the analytic learner may write: the forms it saw, and their inflections."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import lemminflect

from clonetk.models.blanks import Blank, Example
from clonetk.text.tokens import split_parts

_TAGS = ("VB", "VBD", "VBN", "VBG", "VBZ", "VBP")
_OPENING = re.compile(r"(^\W*|[.!?]\s+\W*)$")


class Form(NamedTuple):
    """One wording of an idiom, in lower case."""

    task: str
    text: str

    @classmethod
    def of(cls, example: Example) -> Self:
        return cls(example.task, " ".join(example.phrase.lower().split()))


@dataclass(frozen=True)
class Candidate:
    """A form that may be written. Its `count` is 0 if it was made by inflecting another.

    Its `shape` is what it has in common with forms of other idioms: the tags of its opening verb,
    or its hyphens. Its `wording` counts the uses that differ from it in that verb's inflection
    at most, and `inflections` is how many forms share them.
    """

    form: Form
    phrase: str
    count: int
    shape: str
    wording: int
    inflections: int


def candidates(spellings: Mapping[Form, Counter[str]]) -> list[Candidate]:
    """Every candidate, sorted, given how often each form was seen in each spelling."""
    by_task: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
    for form in sorted(spellings):
        by_task[form.task][form.text] = spellings[form]
    return [found for task, seen in by_task.items() for found in _of_task(task, seen)]


def spelling(example: Example) -> str:
    """The phrase as written, less a capital that it owes to opening a sentence."""
    phrase = " ".join(example.phrase.split())
    first = phrase.partition(" ")[0]
    if _opens(example.blank) and first == first.capitalize() and not example.task.startswith(first):
        return phrase[:1].lower() + phrase[1:]
    return phrase


def with_opening_capital(phrase: str, blank: Blank) -> str:
    """The phrase, with a capital if it opens a sentence."""
    return phrase[:1].upper() + phrase[1:] if _opens(blank) else phrase


def _opens(blank: Blank) -> bool:
    return bool(_OPENING.search(blank.left[-20:]))


def _of_task(task: str, seen: Mapping[str, Counter[str]]) -> list[Candidate]:
    tags = _verb_tags(task, {text.partition(" ")[0] for text in seen})
    phrases = {
        text: min(counts, key=lambda written: (-counts[written], written.swapcase()))
        for text, counts in seen.items()
    }
    groups: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for text in seen:
        verb, _, rest = text.partition(" ")
        inflects = verb in tags and not rest.startswith("-")
        groups[inflects, rest if inflects else text].append(text)
    uses = {key: sum(seen[text].total() for text in texts) for key, texts in groups.items()}
    found = []
    for (inflects, rest), texts in groups.items():
        wording = uses[inflects, rest]
        if inflects and wording >= min(2, max(uses.values())):
            written = phrases[max(texts, key=lambda text: seen[text].total())].partition(" ")[2]
            made = {f"{verb} {rest}".strip(): f"{verb} {written}".strip() for verb in tags}
            phrases = made | phrases
            texts = sorted(made)
        for text in texts:
            hyphen = "-" if "-" in text else ""
            shape = tags[text.partition(" ")[0]] if inflects else hyphen
            count = seen[text].total() if text in seen else 0
            form = Form(task, text)
            found.append(Candidate(form, phrases[text], count, shape, wording, len(texts)))
    return sorted(found, key=lambda candidate: candidate.form)


def _verb_tags(task: str, openers: set[str]) -> dict[str, str]:
    """The tags of each inflection of the English verb that opens an idiom's forms, if one does.

    "rule" and "rules" may be nouns, so it takes a past tense or a participle to show a verb, and
    then a second inflection or the idiom's name, since "pissed off" has no other.
    """
    named = set(split_parts(task.lower()))
    for verb in sorted({verb for word in openers for verb in _verbs(word)}):
        inflections = _inflections(verb)
        used = openers & inflections.keys()
        shows_verb = any(not {"VB", "VBZ"} & set(inflections[word].split()) for word in used)
        if shows_verb and (len(used) > 1 or verb in named):
            return inflections
    return {}


@lru_cache(maxsize=1 << 14)
def _verbs(word: str) -> tuple[str, ...]:
    return tuple(lemminflect.getAllLemmas(word, "VERB").get("VERB", ()))


@lru_cache(maxsize=1 << 14)
def _inflections(verb: str) -> dict[str, str]:
    table = lemminflect.getAllInflections(verb, "VERB")
    table.setdefault("VBN", table.get("VBD", ()))
    tags = defaultdict(list)
    for tag in _TAGS:
        # Later spellings are rare or archaic, save for "were" and "are".
        for word in table.get(tag, ())[: 2 if verb == "be" else 1]:
            tags[word].append(tag)
    return {word: " ".join(names) for word, names in tags.items()}
