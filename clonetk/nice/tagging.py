"""`tag`: the expressions in a corpus, found by a tagger and not by a list."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, tee
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from clonetk.core import UsageError, counted, log, progress, signature
from clonetk.core.settings import called_with
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.shards import NO_LINE
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import any_index_of
from clonetk.idioms.formats.tagged import TaggedWord, guessed_lemma
from clonetk.idioms.heads import TagArguments
from clonetk.idioms.tagging.learning import learn_tagger
from clonetk.idioms.tagging.tagger import Hit, Tagger
from clonetk.nice.expressions import expression_id
from clonetk.nice.finding import with_metadata
from clonetk.nice.indexes import corpus_language, reading_settings
from clonetk.records.schemas.expressions import OccurrenceRecord, TaggedRecord
from clonetk.text.function_words import SELVES
from clonetk.text.spacing import spaced
from clonetk.text.tokens import PUNCTUATION, phrase_forms, places, segment, split_words, tokenise

_BEFORE_CLITIC = regex.compile(r"(?i)(?<=\p{L})(?=(?:n['’]t|['’](?:s|re|ve|ll|d|m))$)")


class _CorpusSentence(NamedTuple):
    """`position` is that of its first token in the index."""

    position: int
    line: int
    text: str
    words: list[TaggedWord]


@called_with(TagArguments)
def tag(asked: TagArguments) -> Iterator[OccurrenceRecord]:
    """The expressions in a corpus, in its order, each with its `gaps` and its `probability`.

    `model` is a folder that `learn` wrote; by default, the English head that comes with clonetk.
    With `learn`, the files are tagged ones. A head is fitted on them at once and saved in `out`,
    and there are no records to read.
    """
    asked.refuse_unused("with --learn" if asked.learn else "on a corpus")
    if asked.learn:
        if asked.out is None:
            raise UsageError("--learn needs --out", "Name a folder for the head.")
        learn_tagger(asked, Path(asked.out))
        return iter(())
    tagger = Tagger.load(asked.model)
    with open_corpus(asked.corpus, asked.only(CorpusOptions), asked.bad) as corpus:
        index = any_index_of(corpus, bad=asked.bad)
    language = tagger.language_for(corpus_language(index, asked.language))
    return _occurrences(index, tagger, language, asked)


def treebank_words(text: str, language: str) -> list[TaggedWord]:
    """Words and punctuation marks, with clitics apart as treebanks have them.

    >>> [word.form for word in treebank_words("Don't re-read it!?", "en")]
    ['Do', "n't", 're-read', 'it', '!', '?']
    """
    segmented, forms = segment(text), []
    for form, start, end in tokenise(segmented, language):
        written = segmented[start:end]
        if form == PUNCTUATION:
            forms += split_words(written)
        else:
            forms += _BEFORE_CLITIC.split(written) if language == "en" else [written]
    return [
        TaggedWord(form, "", span) for form, span in zip(forms, places(forms, text), strict=True)
    ]


def _occurrences(
    index: Index, tagger: Tagger, language: str, asked: TagArguments
) -> Iterator[OccurrenceRecord]:
    threshold = tagger.threshold if asked.threshold is None else asked.threshold
    stamp = signature(**reading_settings(index, asked), head=tagger.digest, threshold=threshold)
    encoder = tagger.load_encoder(asked.encoder, asked.device)
    ahead, sentences = tee(_sentences(index, language))
    found = tagger.hits((each.words for each in ahead), encoder, language, threshold)
    count = 0
    for sentence, hits in zip(sentences, found, strict=True):
        for hit in hits:
            count += 1
            record = _occurrence(index, sentence, hit, language)
            if len(tagger.categories) > 1:
                record["mwe_category"] = hit.category
            record["signature"] = stamp
            yield with_metadata(record, index.metadata_at(sentence.position))
    read = counted(index.sentence_count, "sentence")
    log.info("Wrote %s in %s, at --threshold %s.", counted(count, "occurrence"), read, threshold)


def _sentences(index: Index, language: str) -> Iterator[_CorpusSentence]:
    with progress("Tagging", index.sentence_count) as advance:
        for first, shard in zip(index.shards.starts, index.shards.in_turn(), strict=False):
            for number, line in enumerate(shard["sentence_lines"]):
                text, position = shard.sentence(number), first + shard["sentence_tokens"][number]
                if any(map(str.isalnum, text)) and (words := treebank_words(text, language)):
                    yield _CorpusSentence(int(position), int(line), text, words)
                advance(1)


def _occurrence(index: Index, sentence: _CorpusSentence, hit: Hit, language: str) -> TaggedRecord:
    words = [sentence.words[place] for place in hit.words]
    name = _name(words, language)
    identity = expression_id(phrase_forms(name, language))
    [document] = index.documents_of(np.array([sentence.position])).tolist()
    record = TaggedRecord(
        id=f"{identity}.{hit.words[0]}-{sentence.position}",
        expression=name,
        sentence=sentence.text,
        span=[words[0].span[0], words[-1].span[1]],
        gaps=[
            [sentence.words[before + 1].span[0], sentence.words[after - 1].span[1]]
            for before, after in pairwise(hit.words)
            if after > before + 1
        ],
        probability=hit.probability,
        source=index.source_of(document),
    )
    if sentence.line != NO_LINE:
        record["line"] = sentence.line
    record["expression_id"] = identity
    return record


def _name(words: Sequence[TaggedWord], language: str) -> str:
    lemmas = [guessed_lemma(word.form, language, not at) for at, word in enumerate(words)]
    name = spaced(["oneself" if lemma in SELVES else lemma for lemma in lemmas])
    return name.replace(" ' ", "' ")  # As in "for goodness' sake".
