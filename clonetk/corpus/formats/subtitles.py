"""Subtitles in SRT or WebVTT, and plain transcripts: what is said, and who says it."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import regex

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Passage, Reading
from clonetk.records import reject
from clonetk.text.sentences import ENDS, traits

_TIME = r"(?:(\d{1,9}):)?(\d\d?):(\d\d?)(?:[.,:](\d+))?"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_BROKEN_TIMING = regex.compile(r"\s*\d+:\d+[:.,]\d.*->")
_OPENING = regex.compile(rf"\s*WEBVTT|\s*(?:\d+\s*\n)?{_TIMING.pattern}")
_LONGEST_PAUSE = 5
"""Seconds between two cues that a sentence may run over."""
_MOST_LINES, _LONGEST_SENTENCE = 10_000, 2**16
"""The lines of a turn and characters of a sentence that are held in memory."""

_VOICE = regex.compile(r"<v(?:\.[^\s<>]*+)?\s++([^<>\[\]]++)[^<>]*+>")
_ESCAPED_SPACE = regex.compile(r"\\[Nh]|(?i:<br ?/?>)")
_MARKUP = regex.compile(r"<r[tp]\b[^<>]*>[^<]*|</?[A-Za-z][^<>]*>|<\d[\d:.]+>|\{\\[^{}]*\}")
_NOT_SHOWN = regex.compile(r"[\p{Bidi_Control}\ufeff♪♫]")
_SOUND = (
    r"(?i:\b(?:laugh|chuckl|giggl|sigh|gasp|groan|grunt|scoff|scream|shout|whisper|cough|sobs|sniff"
    r"|cheer|app?lau|m[uú]si[ckq]|silence|inaudible|indistinct|crosstalk|clears|lacht|rires|risas))"
)
_SOUND_IN_TRANSCRIPT = regex.compile(rf"\[{_SOUND}\w*(?: [\d:]+)?\]")
_BRACKETS_OVER_LINES = regex.compile(r"\[[^\[\]\n]*+\n[^\[\]]*+\]")
_NOT_SAID = regex.compile(
    rf"\[[^\[\]]*+\]|^\([^().!?]*\)$|\((?:[\p{{Lu}} ,-]{{2,}}|{_SOUND}[^()]*)\)"
)

_NAME = r"\p{L}[\w.,@'’-]{0,40}(?: [\w.,#|'’-]{1,30}){0,5}"
_LABEL = regex.compile(
    r"(?P<mark>[-–—‐](?![-\d])|>>+)?\s*(?:"
    r"\[(?P<name>[^\[\]]+)\]:"  # [Ann]:
    rf"|(?P<bracket>[\[(])(?P<name>{_NAME})[\])]"  # [Ann]
    rf"|(?P<name>{_NAME})(?: ?[\[(][^\])]{{1,40}}[\])])? ?(?P<colon>:(?!\S)|：)"  # ANN (on TV):
    r")?\s*"
)
_TURN_IN_LINE = regex.compile(
    r"(?<=[.!?])(?<!\b(?:MRS?|MS|DR)\.) (?=[-–—] ?[\w\[(]|\p{Lu}{2,20}: )"
    r"| (?=>>)|(?=\[[^\[\]]++\]:)"
)
_CAPITALISED = regex.compile(r"\P{Ll}[^ ,]*(?: (?:\P{Ll}[^ ,]*|v[ao]n|d[aei]|der|la)){0,3}")
_NO_NAME = regex.compile(
    r"(?:look|listen|remember|note|warning|first|second|yes|no|ok|well|so|now|from|to|subject|date"
    r"|title|author|name|q|question|answer|problem|frage|pregunta|term|word|definition|meaning"
    r"|example|step|(?:act|scene|chapter|part) .*)(?: \d+)?",
    regex.IGNORECASE,
)
"""Words that stand before a colon in speech, in headings and in forms."""
_NAME_IN_BRACKETS = regex.compile(
    rf"(?=\p{{Cased}})(?!.*(?:{_SOUND}|(?i:..ing| \w+s)$))"
    rf"(?:{_CAPITALISED.pattern}|(?:man|woman|boy|girl|narrator|all|both)(?: \d+)?)"
)
_TIME_STAMP = regex.compile(rf"^\s*(?:[\[(]?{_TIME}[\])]?\s*)?")
_WRAP = regex.compile(r"\n(?:[ \t]+|(?=\p{Ll}[^:\n]*\n))|(?<=:)\n(?!.{0,40}:)")
_QUOTATION = regex.compile(r"""[:：]\s*["'“‘„«»「『]""")
_RUNS_ON = regex.compile(r"(?:\.\.\.|…)\n(?:\.\.\.|…) ?| -\n- ?(?=\p{Ll})")
"""Dots or a dash on both sides of a line's end say that the sentence goes on."""


class _Cue(NamedTuple):
    """`start` and `end` are in seconds. `text` has no markup, and begins at `line` of the file."""

    start: float = 0
    end: float = 0
    line: int = 0
    text: str = ""
    is_highlighted: bool = False


class _Speakers:
    """Tells a speaker's label from words that are said, such as "Listen:", by a file's opening."""

    def __init__(self, lines: Iterable[str]) -> None:
        shown = [text for line in lines if (text := _TIME_STAMP.sub("", _shown(line)))]
        labels = map(_LABEL.match, shown)
        self.names = [label["name"] for label in labels if label and label["colon"]]
        self.counts = Counter(self.names)
        self.share = len(self.names) / max(len(shown), 1)
        self._is_in_capitals = 2 * sum(map(str.isupper, shown)) > len(shown)
        self._words = set(regex.findall(r"\w+", " ".join(shown)))

    def split(self, line: str, following: str = "") -> tuple[str, str, str]:
        """The dash or chevrons that open a line, the speaker's name, and the rest."""
        label = _LABEL.match(line)
        mark, name, rest = label["mark"] or "", (label["name"] or "").strip(), line[label.end() :]
        if label["bracket"]:
            said = rest or following
            is_name = _NAME_IN_BRACKETS.fullmatch(name) and said and not said[0].islower()
            is_name = is_name and not (label["bracket"] == "(" and name.isupper())
        else:
            is_name = not label["colon"] or self._is_name(name, mark, rest)
        return (mark, name, rest) if is_name else (mark, "", line[len(mark) :].strip())

    def _is_name(self, name: str, mark: str, rest: str) -> bool:
        count, is_mostly_labelled = self.counts[name], self.share >= 0.5
        if count > 1 and is_mostly_labelled:
            return True
        if name == name.lower() or not _CAPITALISED.fullmatch(name) or _NO_NAME.fullmatch(name):
            return False
        if name.isupper():
            return not self._is_in_capitals or count > 1 or " " not in name or mark == ">>"
        opens_speech = not rest[:1].islower() or (is_mostly_labelled and len(self.names) > 1)
        is_proper = name.lower() not in self._words and opens_speech
        return count > 2 or (is_proper and (count > 1 or self.share > 0.05))


def recognises(source: Input, opening: str) -> bool:
    return bool(_OPENING.match(opening[:200]))


def is_transcript(source: Input, opening: str) -> bool:
    """Whether labels open most of its paragraphs, and are those of people who take turns.

    A glossary's labels do not come back, a form's come back in a fixed round, and prose quotes.
    """
    sample = opening[: 2**13]
    colons = sample.count(":") + sample.count("：")
    if colons < 3 or 2 * len(_QUOTATION.findall(sample)) > colons or "Gutenberg" in sample:
        return False
    speakers = _Speakers(_WRAP.sub(" ", sample).split("\n"))
    regular = {name for name, count in speakers.counts.items() if count > 1}
    turns = [name for name in speakers.names if name in regular]
    is_round = len(regular) > 2 and turns[len(regular) :] == turns[: -len(regular)]
    are_people = all(_CAPITALISED.fullmatch(n) and not _NO_NAME.fullmatch(n) for n in regular)
    take_turns = len(speakers.counts) > 1 and 2 * len(turns) > len(speakers.names) and not is_round
    return speakers.share >= 0.5 and are_people and take_turns


def read(source: Input, reading: Reading) -> Iterator[Document]:
    lines = source.preview(2**16).split("\n")
    speakers = _Speakers(line for line in lines if "-->" not in line and not line.isdigit())
    yield Document(_passages(_without_repeats(_cues(source, reading)), speakers))


def read_transcript(source: Input, reading: Reading) -> Iterator[Document]:
    yield Document(_turns(source, reading))


def _turns(source: Input, reading: Reading) -> Iterator[Passage]:
    """Each turn is plain text. Only a sound's brackets go, since others may mark overlap."""
    speakers = _Speakers(_WRAP.sub(" ", source.preview(2**16)).split("\n"))
    said: list[str] = []
    speaker, first = "", 1
    for number, line in enumerate(source.lines(), 1):
        untimed = _TIME_STAMP.sub("", line)
        _, name, rest = speakers.split(untimed)
        if speakers.names and untimed.startswith(("[", "(")):
            name = ""  # Where labels have colons, this is a stage direction.
        if name or len(said) > _MOST_LINES:
            yield from _passage("\n".join(said), first, speaker)
            said, first, speaker = [], number, name or speaker
        said.append(_SOUND_IN_TRANSCRIPT.sub("", rest if name or not untimed else line))
        reading.apparatus_words += max(len(line.split()) - len(said[-1].split()), 0)
    yield from _passage("\n".join(said), first, speaker)


def _passages(cues: Iterable[_Cue], speakers: _Speakers) -> Iterator[Passage]:
    """Sentences, which may run over cues.

    Subtitles leave most changes of speaker unmarked, so a name holds only for its cue and the
    sentence that runs on from it. Captions with chevrons mark every change.
    """
    said, first, speaker, has_chevrons, spoken = "", 0, "", False, _Cue()
    for cue in cues:
        is_break = cue.start < spoken.start or cue.start - spoken.end > _LONGEST_PAUSE
        is_named = has_chevrons
        lines = enumerate(cue.text.split("\n"), cue.line)
        pieces = [(n, p.strip()) for n, line in lines for p in _TURN_IN_LINE.split(line) if p]
        for (number, piece), (_, following) in pairwise([*pieces, (0, "")]):
            if runs_on := _RUNS_ON.search(f"{said[-3:]}\n{piece}"):
                before, after = runs_on[0].split("\n")
                said, piece = said.removesuffix(before).rstrip(), piece.removeprefix(after)
            mark, name, text = speakers.split(piece, following)
            text = " ".join(_NOT_SAID.sub("", text).split())
            is_turn = name != speaker if name else bool(mark)
            last = said.rpartition(" ")[2]
            has_ended = last and text and traits(last) & ENDS and not text[0].islower()
            if is_turn or is_break or has_ended or len(said) > _LONGEST_SENTENCE:
                yield from _passage(said, first, speaker)
                said = ""
            if name or mark:
                speaker, is_named, has_chevrons = name, True, mark.startswith(">")
            elif not said and not is_named:
                speaker = ""
            if text:
                said, first = (f"{said} {text}", first) if said else (text, number)
                spoken, is_break = cue, False
    yield from _passage(said, first, speaker)


def _passage(text: str, line: int, speaker: str) -> Iterator[Passage]:
    if text := text.rstrip():
        metadata = {"speaker": speaker} if speaker else {}
        yield Passage(text, line, spans_lines=True, metadata=metadata)


def _without_repeats(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Cues without the words that roll-up captions keep on the screen.

    People repeat themselves too. So a repeat is dropped only if it is one of a run, or a long line
    that gains another, or in a cue that cannot be new speech.
    """
    rolls, pairs = False, pairwise(chain([_Cue()], cues, [_Cue()]))
    overlaps = ((before, cue, _words_kept(before, cue)) for before, cue in pairs)
    for (before, cue, kept), (_, after, kept_after) in pairwise(overlaps):
        is_redrawn = cue.start == before.start or cue.end - cue.start < 0.1 or cue.is_highlighted
        gains_line = kept >= max(3, len(cue.text.lstrip().split("\n")[0].split()))
        next_grows = 0 < kept_after < len(after.text.split())
        grows = kept < len(cue.text.split()) and (gains_line or next_grows)
        rolls = kept > 0 and (rolls or is_redrawn or grows)
        yield cue._replace(text=regex.sub(r"\S+ ?", "", cue.text, count=kept)) if rolls else cue


def _words_kept(before: _Cue, cue: _Cue) -> int:
    """How many words open a cue that were the last lines of the one just before it."""
    if cue.start - before.end > 1:
        return 0
    words, lines = cue.text.split(), before.text.split("\n")[-16:]
    tails = (" ".join(lines[at:]).split() for at in range(len(lines)))
    return next((len(tail) for tail in tails if words[: len(tail)] == tail), 0)


def _cues(source: Input, reading: Reading) -> Iterator[_Cue]:
    # In WebVTT an empty line ends a cue, and notes, styles and cues' names stand between cues.
    is_vtt = source.preview().lstrip().startswith("WEBVTT")
    lines: list[str] = []
    cue, in_cue = _Cue(), False
    for number, line in enumerate(source.lines(), 1):
        line = line.lstrip("\ufeff")
        timing = _TIMING.match(line)
        if timing or _BROKEN_TIMING.match(line):
            written = "\n".join(lines).rstrip()
            if in_cue and written.rpartition("\n")[2].strip().isdigit():
                written = written.rpartition("\n")[0]  # Without the next cue's number.
            yield _filled(cue, written.rstrip())
            cue, lines, in_cue = cue._replace(line=number + 1), [], True
            if timing:
                times = timing.groups("0")
                cue = _Cue(_seconds(*times[:4]), _seconds(*times[4:]), cue.line)
            else:
                fix = "Write it as 00:01:02,000 --> 00:01:04,500."
                error = DataError("the time code cannot be read", fix, source.where(number))
                reject(reading.bad, error, line)
        elif is_vtt and not line:
            in_cue = False
        elif in_cue:
            lines.append(line)
        elif not is_vtt and line.strip() and not line.strip().isdigit():
            cause = "this text comes before any time code, so it is no subtitle"
            fix = "If the file is prose, give --corpus-format text."
            reject(reading.bad, DataError(cause, fix, source.where(number)), line)
    yield _filled(cue, "\n".join(lines))


def _filled(cue: _Cue, written: str) -> _Cue:
    lines = _BRACKETS_OVER_LINES.sub(lambda sound: "\n" * sound[0].count("\n"), written).split("\n")
    return cue._replace(text="\n".join(map(_shown, lines)), is_highlighted="<u>" in written)


def _shown(line: str) -> str:
    """A line without its markup. A WebVTT voice becomes a label."""
    line = _MARKUP.sub("", _ESCAPED_SPACE.sub(" ", _VOICE.sub(r"[\1]: ", line)))
    return " ".join(_NOT_SHOWN.sub("", html.unescape(line)).split())


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
