"""Reading an index: a folder of memory-mapped arrays that holds a corpus and what was mined.

`Index` gives its sentences, documents and layers, and goes between an expression as people write
it and its tokens. `Lookup` counts and finds tokens, in all shards.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import islice, pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from clonetk.core import DataError, log
from clonetk.core.files import PathLike
from clonetk.corpus import layout
from clonetk.corpus.arrays import FIRST_WORD, Arrays, Longs, Phrases
from clonetk.corpus.metadata import overlaid
from clonetk.corpus.ngrams import NO_SPANS, counts, occurrences, spans_within
from clonetk.corpus.shards import NO_LINE, Shards, part_of
from clonetk.text.folding import bare, by_bare_form, folded, same_word
from clonetk.text.lemmas import respelled
from clonetk.text.tags import word_class
from clonetk.text.tokens import APOSTROPHES, has_unspaced, spelled, tokenisations, without_spaces

_WORD = regex.compile(r"\w[\w-]+")
_USES_FOR_SPELLING = 5
_MOST_SPELLINGS = 4096
_COMMONEST_ENGLISH = "the of and to in that is was it he she his her they we for with you"


class Occurrence(NamedTuple):
    """An expression in its sentence. `document` is its document's number in the corpus."""

    sentence: str
    span: tuple[int, int]
    document: int
    line: int | None = None
    """The line, row or paragraph of its file at which the sentence starts, if that is stored."""


class Index:
    """An open index. `index["vectors"]` is the array in `vectors.npy`.

    Positions, sentences and documents are numbered through the whole corpus, whatever its shards.
    """

    def __init__(self, folder: PathLike, *, is_new: bool = False) -> None:
        self.folder = Path(folder).absolute()
        while True:
            self.manifest = layout.checked_manifest(self.folder)
            try:
                contents = layout.load(self.folder, self.manifest, is_new)
            except DataError:
                if layout.current_manifest(self.folder, self.manifest):
                    raise
            else:
                if layout.current_manifest(self.folder, self.manifest):
                    break
            # A writer replaced the folder meanwhile, so the files may have been of two indexes.
        self.shards, self._arrays, self.vocabulary = contents
        self.tokens, self.capitals = self.shards.joined("tokens"), self.shards.joined("capitals")
        self.sentence_count = self.shards.first_sentences[-1]
        self.document_count = self.shards.first_documents[-1]
        self.ngrams = Lookup(self.shards, len(self.vocabulary))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def layer(self, name: str, build: Callable[[Path | None], Arrays]) -> Arrays:
        """Arrays derived from the index. They are built when first asked for, and kept with it.

        `build` is given the index's folder, locked, or None if that cannot be written.
        """
        if name not in self.manifest["layers"]:
            arrays = self._new_layer(name, build)
            self._arrays |= arrays
            self.manifest["layers"][name] = layout.checksums(arrays)
        return {key.removeprefix(f"{name}_"): self[key] for key in self.manifest["layers"][name]}

    def _new_layer(self, name: str, build: Callable[[Path | None], Arrays]) -> Arrays:
        def built(folder: Path | None) -> Arrays:
            return {f"{name}_{key}": np.ascontiguousarray(a) for key, a in build(folder).items()}

        unkept = "%s cannot be added to (%s), so the next run repeats this work."
        with ExitStack() as lock:
            try:
                lock.enter_context(layout.write_lock(self.folder))
            except OSError as error:
                log.warning(unkept, self.folder, error.strerror)
                return built(None)
            stored = layout.current_manifest(self.folder, self.manifest)
            if stored and name in stored["layers"]:
                return layout.load_layer(self.folder, stored["layers"][name])
            arrays = built(self.folder)
            try:
                # A folder of an earlier format is never added to.
                if stored and stored["format_version"] == layout.INDEX.version:
                    layout.add_layer(self.folder, name, arrays)
            except OSError as error:
                log.warning(unkept, self.folder, error.strerror)
            return arrays

    @property
    def is_mined(self) -> bool:
        """Whether it has candidates and vectors. One made by `find` has only the corpus."""
        return "vectors" in self._arrays

    @property
    def options(self) -> dict[str, Any]:
        """The options given for reading the corpus, other than `lines`, for a signature."""
        return dict(self.manifest["options"])

    @cached_property
    def ids(self) -> dict[str, int]:
        """Token id by normalised word."""
        return {word: number for number, word in enumerate(self.vocabulary)}

    @cached_property
    def word_counts(self) -> Longs:
        """How often each token id occurs, with 0 for punctuation."""
        return self.ngrams.word_counts()

    @property
    def word_count(self) -> int:
        return int(self.word_counts.sum())

    @cached_property
    def capitalised_words(self) -> int:
        return sum(int(shard["capitalised"][0]) for shard in self.shards.in_turn())

    @cached_property
    def is_english(self) -> bool:
        """By its language, or else by whether a few very common words make up a twelfth of it."""
        if language := self.manifest["language"]:
            return bool(language == "en")
        known = [self.ids[word] for word in _COMMONEST_ENGLISH.split() if word in self.ids]
        return bool(12 * self.word_counts[known].sum() >= self.word_count)

    @cached_property
    def is_cased(self) -> bool:
        """Whether some words have capitals and some do not, so that capitals tell something."""
        return 0 < self.capitalised_words < 0.9 * self.word_count

    @cached_property
    def language(self) -> str | None:
        """The code of the corpus's language, or None if that is not known."""
        return self.manifest["language"] or ("en" if self.is_english else None)

    def forms(self, text: str) -> tuple[str, ...]:
        """An expression's tokens as this index has them, less any punctuation at its ends.

        French elided words are stored in full, so "parce qu'il" gives "parce", "que", "il".
        """
        return self.tokenisations(text)[0]

    def tokenisations(self, text: str) -> list[tuple[str, ...]]:
        """`forms`, and then any rarer ways in which the corpus spells or cuts an expression."""
        if own_rules := self.manifest.get("tokenise"):
            cuts = [own_rules(text)]
        else:
            cuts = tokenisations(text, self.manifest["language"], self._count)
        ways = (product(*map(self.spellings, forms)) for forms in cuts)
        return [forms for way in ways for forms in islice(way, _MOST_SPELLINGS)]

    def spellings(self, form: str) -> list[str]:
        """The words of the vocabulary that a normalised token may be, or else the token itself.

        Its own spelling comes first.
        """
        if form in self.ids and not self.manifest.get("keeps_spellings_apart"):
            return [form]
        key = bare(form)
        known = [word for word in (key, *self._by_bare_form.get(key, ())) if word in self.ids]
        found = [word for word in known if same_word(form, word)]
        found.sort(key=lambda word: (word != form, folded(word) != folded(form), self.ids[word]))
        return found or [form]

    @cached_property
    def _by_bare_form(self) -> dict[str, list[str]]:
        return by_bare_form(self.vocabulary)

    def _count(self, forms: Sequence[str]) -> int:
        phrase = self.encode(forms)
        return int(self.counts([phrase])[0]) if phrase and min(phrase) >= 0 else 0

    def lemmas_of(self, token_id: int) -> tuple[str, ...]:
        """The normalised lemmas that the corpus itself gives a word, commonest first."""
        if "lemma_text" not in self._arrays or token_id < 0:
            return ()
        start, end = self["lemma_edges"][token_id : token_id + 2]
        return tuple(map(bytes.decode, self["lemma_text"][start:end].tobytes().splitlines()))

    @cached_property
    def is_annotated(self) -> bool:
        """Whether it has the lemmas or tags that the corpus gives its tokens."""
        return any("annotation_ids" in shard.arrays for shard in self.shards.in_turn())

    @cached_property
    def has_lemmas(self) -> bool:
        """Whether the corpus gives lemmas. Some files only repeat each word in their column."""
        words = enumerate(self.vocabulary[FIRST_WORD:], FIRST_WORD)
        return "lemma_text" in self._arrays and any(
            lemma != word and "+" not in lemma
            for token, word in words
            for lemma in self.lemmas_of(token)
        )

    @property
    def is_lemmatised(self) -> bool:
        """Whether it also has each token's lemma where it stands."""
        return self.is_annotated and self.has_lemmas

    def tags_at(self, positions: Longs) -> NDArray[Any]:
        """The tag that the corpus gives each token, or ""."""
        return self.shards.annotations(positions, lambda _, tag: tag)

    def lemmas_at(self, positions: Longs) -> NDArray[Any]:
        """The normalised lemma that the corpus gives each token, or ""."""
        return self.shards.annotations(positions, lambda lemma, _: lemma)

    def classes_at(self, positions: Longs) -> NDArray[Any]:
        """The `word_class` of the tag that the corpus gives each token, or ""."""
        return self.shards.annotations(positions, lambda _, tag: word_class(tag))

    def documents_of(self, positions: Longs) -> Longs:
        """The document in which each token stands."""
        return self.shards.documents_of(positions)

    @cached_property
    def document_words(self) -> Longs:
        """The number of words in each document."""
        return self.shards.document_words()

    @cached_property
    def stretches(self) -> "Stretches":
        return Stretches(self)

    def metadata(self, document: int) -> dict[str, str]:
        """A document's metadata."""
        part, own = part_of(self.shards.first_documents, document)
        return self.shards[part].value("metadata", own) or {}

    def metadata_at(self, position: int) -> dict[str, str]:
        """The metadata of a token's document, with that of its passage laid over it."""
        [document] = self.documents_of(np.array([position])).tolist()
        part, own = part_of(self.shards.starts, position)
        return overlaid(self.metadata(document), self.shards[part].passage_metadata(own))

    def source_of(self, document: int) -> str:
        """The name of a document's file."""
        part, own = part_of(self.shards.first_documents, document)
        file = self.shards[part]["document_files"][own]
        return str(self.manifest["sources"][file])

    def mined_counts(self, phrases: Sequence[Sequence[int]]) -> Longs:
        """The counts that mining saw, in which a passage repeated across documents counts once."""
        spans = self._arrays.get("repeated_spans", NO_SPANS)
        return self.ngrams.without(spans).counts(Phrases.of(phrases))

    def encode(self, forms: Iterable[str]) -> tuple[int, ...]:
        """The ids of normalised tokens, with -1 for a word that the corpus lacks."""
        return tuple(self.ids.get(self.spellings(form)[0], -1) for form in forms)

    def spell(self, phrase: Iterable[int]) -> str:
        """A phrase as it is written, in lower case. `forms` gives its tokens back."""
        phrase = tuple(phrase)
        forms = tuple(self.vocabulary[word] for word in phrase)
        text = spelled(forms, self.manifest["language"], lambda at: self._is_elided(phrase, at))
        if has_unspaced(text):
            closed = without_spaces(text.split(" "))
            return closed if self.forms(closed) == forms else text
        return text

    def with_capitals(self, text: str, words: Collection[str]) -> str:
        """A text in lower case, with a capital for these words in any spelling.

        A letter alone gets none, since "X" would be a slot.
        """
        spell = respelled if self.language == "de" else str
        wanted = set(map(spell, words))
        cased = _WORD.sub(
            lambda word: word[0].title() if spell(word[0]) in wanted else word[0], text
        )
        # The capital of the Turkish "i" is not "I".
        return cased if self.forms(cased) == self.forms(text) else text

    def _is_elided(self, phrase: tuple[int, ...], at: int) -> bool:
        """Whether a word mostly ends in an apostrophe before the phrase's next word."""
        positions = self.ngrams.positions(phrase[at : at + 2])
        uses = [self.occurrence(place, 1) for place in positions[:_USES_FOR_SPELLING].tolist()]
        ends = [use.sentence[use.span[1] - 1] in APOSTROPHES for use in uses if use]
        return 2 * sum(ends) > len(ends)

    def counts(self, phrases: Sequence[Sequence[int]]) -> Longs:
        """The exact count of each phrase in the unsegmented corpus."""
        return self.ngrams.counts(Phrases.of(phrases))

    def sentence_numbers(self, positions: Longs) -> Longs:
        """The sentence in which each token stands."""
        return self.shards.sentence_numbers(positions)

    def sentence_lengths(self, numbers: Longs) -> Longs:
        """The length of sentences in words, counted by their spaces."""
        return self.shards.sentence_lengths(numbers)

    def sentence(self, number: int) -> str:
        """A sentence as written, with each run of white space as one space."""
        part, own = part_of(self.shards.first_sentences, number)
        return self.shards[part].sentence(own)

    def sampled_sentences(self, most: int) -> list[str]:
        """Sentences at even steps through the corpus."""
        total = self.sentence_count
        return list(map(self.sentence, range(0, total, total // most + 1)))

    def occurrence(self, position: int, length: int) -> Occurrence | None:
        """The `length` tokens at a position, or None if they straddle a cut in run-on text."""
        part, own = part_of(self.shards.starts, position)
        shard = self.shards[part]
        [number] = numbers = shard.sentence_numbers(np.array([own]))
        if not (use := shard.use(number, own, length)):
            return None
        document = self.shards.first_documents[part] + int(shard.documents_before(numbers)[0])
        line = int(shard["sentence_lines"][number])
        return Occurrence(*use, document, None if line == NO_LINE else line)


class Stretches:
    """The corpus cut wherever its metadata may change: at documents, and at speakers' turns.

    Stretch s has the positions from `edges[s]` up to `edges[s + 1]`. It lies in `documents[s]`,
    and has `words[s]` words.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        self.edges, self.words = index.shards.document_edges(), index.document_words
        self.document_edges, self.documents = self.edges, np.arange(index.document_count)
        self._passages = np.zeros_like(self.documents)
        if any("passage_ids" in shard.arrays for shard in index.shards.in_turn()):
            changes = index.shards.passage_changes()
            starts, words_before, _ = changes[:, ~np.isin(changes[0], self.edges)]
            after = np.searchsorted(self.edges, starts)
            self.edges = np.insert(self.edges, after, starts)
            self.documents = np.insert(self.documents, after, after - 1)
            self.words = np.diff(np.insert(np.append(0, self.words.cumsum()), after, words_before))
            self._passages = changes[2, np.searchsorted(changes[0], self.edges, side="right") - 1]

    def __len__(self) -> int:
        return len(self.documents)

    def of(self, positions: Longs) -> Longs:
        """The stretch in which each token stands."""
        return np.searchsorted(self.edges, positions, side="right") - 1

    def metadata(self, stretch: int) -> dict[str, str]:
        metadata = self._index.metadata(int(self.documents[stretch]))
        if not self._passages[stretch] or self.edges[stretch] == self.edges[stretch + 1]:
            return metadata
        part, _ = part_of(self._index.shards.starts, int(self.edges[stretch]))
        own = self._index.shards[part].value("passage", self._passages[stretch])
        return overlaid(metadata, own)

    def source_of(self, stretch: int) -> str:
        return self._index.source_of(int(self.documents[stretch]))


class Lookup:
    """Looks phrases up. Those that stand in `skipped`, rows of a start and an end, do not count."""

    def __init__(self, shards: Shards, types: int, skipped: Longs = NO_SPANS) -> None:
        self._shards, self._types = shards, types
        self._skipped = [spans_within(skipped, *part).ravel() for part in pairwise(shards.starts)]

    def without(self, spans: Longs) -> "Lookup":
        return Lookup(self._shards, self._types, spans)

    def token_counts(self) -> Longs:
        """How often each token id occurs, skipped or not."""
        total = np.zeros(self._types, dtype=np.int64)
        for shard in self._shards.in_turn():
            total[shard.ngrams.leaders] += shard.ngrams.leader_counts()
        return total

    def word_counts(self) -> Longs:
        """The same, with 0 for punctuation."""
        total = self.token_counts()
        total[:FIRST_WORD] = 0
        return total

    def counts(self, phrases: Phrases) -> Longs:
        """How often each phrase occurs, overlaps included. A negative id matches nothing."""
        total = np.zeros(len(phrases.edges) - 1, dtype=np.int64)
        # Copies are never read-only, so the loop is compiled only once.
        words, edges = np.array(phrases.words), np.array(phrases.edges)
        for shard, skipped in zip(self._shards, self._skipped, strict=True):
            total += counts(shard.ngrams, words, edges, skipped)
        return total

    def positions(self, phrase: Sequence[int]) -> Longs:
        """Where a phrase starts, in corpus order."""
        words = np.array(phrase, dtype=np.int32)
        found = []
        for number, shard in enumerate(self._shards):
            own = np.sort(occurrences(shard.ngrams, words, self._skipped[number]))
            found.append(own.astype(np.int64) + self._shards.starts[number])
        return np.concatenate(found)

    def spread_sample(self, word: int, most: int) -> Longs:
        """Up to `most` evenly spaced positions of a word, in the order of the tokens after it."""
        followers, firsts, sizes, owners = [], [], [], []
        for number, shard in enumerate(self._shards):
            bigrams = shard.ngrams.bigrams_of(word)
            edges = shard.ngrams.posting_edges[bigrams.start : bigrams.stop + 1]
            followers.append(shard.ngrams.followers[bigrams])
            firsts.append(edges[:-1])
            sizes.append(np.diff(edges))
            owners.append(np.full(len(edges) - 1, number))
        order = np.argsort(np.concatenate(followers), kind="stable")
        first, size, owner = (np.concatenate(column)[order] for column in (firsts, sizes, owners))
        before = np.append(0, np.cumsum(size))
        ranks = np.arange(0, before[-1], before[-1] // most + 1)
        rows = np.searchsorted(before, ranks, side="right") - 1
        places = zip(owner[rows].tolist(), first[rows] + ranks - before[rows], strict=True)
        shards = self._shards
        found = [int(shards[part]["postings"][at]) + shards.starts[part] for part, at in places]
        return np.array(found, dtype=np.int64)
