"""`tag --fill`: a .cupt or BIO file written back line for line, with its tags predicted."""

import io
import re
from collections.abc import Sequence

from clonetk.core import DataError, UsageError, counted, log, track
from clonetk.core.files import Input, open_inputs
from clonetk.core.settings import called_with
from clonetk.idioms.formats import bio, cupt, tagged_sentences
from clonetk.idioms.formats.tagged import Sentence
from clonetk.idioms.heads import TagArguments
from clonetk.idioms.sets import sentence_digest
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.tagging.tagger import Tagger
from clonetk.records.conllu import MWE, read_conllu
from clonetk.text.languages import language_of

_CHANCE_SHARE, _CHANCE_WORDS = 0.1, 100
_EXPORTED_NAME = re.compile(rf"# (?:{cupt.NAME_KEY}|{cupt.PREDICTED_KEY}) =".replace("{}", r"\d+"))


@called_with(TagArguments)
def fill_tags(asked: TagArguments) -> str:
    """The text of one tagged file, with predicted tags in place of any that it has."""
    asked.refuse_unused("with --fill")
    tagger = Tagger.load(asked.model)
    options = DatasetOptions(tags_column=asked.tags_column, tag_gaps="split")
    files = [(each.name, each.head, "".join(each.chunks())) for each in open_inputs(asked.corpus)]
    if len(files) > 1:
        raise UsageError("--fill takes one file")
    [(name, head, text)] = files
    lines = text.split("\n")
    is_cupt = cupt.recognises(_as_input(name, lines), options)
    columns = _cleared_cupt(name, lines) if is_cupt else {}
    layout = None if is_cupt else _bio_layout(name, lines, options)
    sentences = list(tagged_sentences(_as_input(name, lines), options))
    if not asked.keep_leaks:
        _refuse_learnt(sentences, tagger, name)
    language = tagger.language_for(asked.language or language_of(each.text for each in sentences))
    threshold = tagger.threshold if asked.threshold is None else asked.threshold
    encoder = tagger.load_encoder(asked.encoder, asked.device)
    found = tagger.hits((each.words for each in sentences), encoder, language, threshold)
    count = 0
    for sentence, hits in zip(track(sentences, "Tagging"), found, strict=True):
        marked = [(hit.words, hit.category) for hit in hits]
        cells = (bio.bio_tags if layout else cupt.cupt_cells)(len(sentence.words), marked)
        count += len(hits)
        for word, cell in zip(sentence.words, cells, strict=True):
            line = lines[word.line - 1]
            if layout:
                lines[word.line - 1] = layout.with_tag(line, cell)
            else:
                lines[word.line - 1] = _with_cell(line, columns[word.line], cell)
    log.info("Found %s in %s.", counted(count, "expression"), counted(len(sentences), "sentence"))
    return ("\r\n" if b"\r\n" in head else "\n").join(lines)


def _refuse_learnt(sentences: Sequence[Sentence], tagger: Tagger, name: str) -> None:
    """Some sentences recur by chance, such as "Thanks!". In a small file they may be up to half."""
    sizes = {sentence_digest(each.text): len(each.words) for each in sentences}
    learnt, total = sizes.keys() & tagger.sentences.tolist(), sum(sizes.values())
    by_chance = max(_CHANCE_SHARE * total, min(_CHANCE_WORDS, total / 2))
    share = f"{len(learnt):,} of the file's {counted(len(sizes), 'distinct sentence')}"
    if sum(sizes[each] for each in learnt) > by_chance:
        cause = f"the head has learnt {share}, which would flatter its score"
        raise DataError(cause, "Fit a head without them, or give --keep-leaks.", name)
    if learnt:
        log.info("The head has learnt %s.", share)


def _as_input(name: str, lines: list[str]) -> Input:
    return Input(name, io.BytesIO("\n".join(lines).encode()), "utf-8")


def _cleared_cupt(name: str, lines: list[str]) -> dict[int, int]:
    """Clear the tags, or add their column to plain CoNLL-U. Gives that column for each line."""
    columns = {}
    for sentence in read_conllu(_as_input(name, lines)):
        sentence.tokens()  # A line that lacks columns is refused before it is changed.
        for number, _ in sentence.lines:
            columns[number] = (*sentence.columns, MWE).index(MWE)
            lines[number - 1] = _with_cell(lines[number - 1], columns[number], "*")
    for at, line in enumerate(lines):
        if re.match(r"#\s*global\.columns\s*=", line) and MWE not in line.lower():
            lines[at] = f"{line.rstrip()} {MWE.upper()}"
        elif key := _EXPORTED_NAME.match(line):
            lines[at] = key[0]  # It would be taken for the new expression with that number.
    return columns


def _with_cell(line: str, column: int, cell: str) -> str:
    cells = line.split("\t")
    return "\t".join([*cells[:column], cell, *cells[column + 1 :]])


def _bio_layout(name: str, lines: list[str], options: DatasetOptions) -> bio.BioLayout | None:
    """A blind file, with a word alone on each line or `_` for each tag, first gets the tag O."""
    if not bio.recognises(_as_input(name, lines), options):
        for at, line in enumerate(lines):
            if len(line.split()) == 1:
                lines[at] = line.rstrip("\t") + "\tO"
            else:
                lines[at] = re.sub(r"(?<=[\t ])_$", "O", line)
    return bio.layout_of(_as_input(name, lines), options)
