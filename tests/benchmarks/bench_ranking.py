"""How well the rankings agree with published lists, in three corpora, and where examples rank.

`--indexes DIR` keeps the indexes there, and not in the cache.
"""

import argparse
import random
import zlib
from functools import cache
from pathlib import Path

from measure import data

from clonetk import mine_nice
from clonetk.corpus.index import Index
from clonetk.nice.mining.ranking import RANKINGS
from clonetk.nice.mining.types import TYPES

PHRASE, CONNECTIVES = "lists/phrase-list.txt", "lists/french-connectives.txt"
WIKTIONARY, WORDNET = "wiktionary-idioms.txt", "lists/wordnet.txt"
FREQUENT = 50
LIKE_EXAMPLES, LIKE_DRAWS = 30, 5
EXAMPLES = (
    *("in spite of", "as soon as", "how do you do", "as far as i know", "get rid of"),
    *("made up his mind", "make up one's mind", "take X for granted", "from X to X"),
    *("so that", "and so on", "in turn", "good night", "by jove"),
    *("a moment or two", "as a matter of course", "a second glance"),
)


@cache
def entries(*names):
    return {line.lower() for name in names for line in data(name).read_text().splitlines()}


def listed(ranked, lexicon):
    """How many are entries, word for word: in all, and in each half of the list, by a hash."""
    halves = [zlib.crc32(text.encode()) % 2 for text in ranked if text in lexicon]
    return f"{len(halves)} ({halves.count(0)} + {halves.count(1)})"


def texts(records):
    return [record["expression"].lower() for record in records]


def compare_rankings(mine):
    print("corpus | ranking | its list in the top 2,000 | in the top 300: any list | Wiktionary")
    for corpus, own in (("novels", PHRASE), ("spoken", PHRASE), ("french", CONNECTIVES)):
        lists = (own,) if corpus == "french" else (WIKTIONARY, PHRASE, WORDNET)
        for flags in ({"vectors": "word2vec"}, *({"rank": r} for r in RANKINGS), {"lemmas": True}):
            ranked = texts(mine(corpus, top=2000, **flags))
            at_top = [listed(ranked[:300], entries(*names)) for names in (lists, [WIKTIONARY])]
            print(corpus, flags, listed(ranked, entries(own)), *at_top, sep=" | ", flush=True)


def frequent_candidates(mine):
    index = Index(mine("novels", top=1)[0]["index"])
    table = index.layer("plain_en", dict)
    words, edges = table["words"].tolist(), table["edges"].tolist()
    candidates = {tuple(words[edges[at] : edges[at + 1]]) for at in range(len(edges) - 1)}
    phrases = [index.encode(index.forms(text)) for text in entries(PHRASE)]
    frequent = [p for p, n in zip(phrases, index.counts(phrases), strict=True) if n >= FREQUENT]
    found = sum(phrase in candidates for phrase in frequent)
    print(f"{found} of {len(frequent)} frequent PHRASE entries are among {len(candidates):,}")


def places_in_types(mine):
    for lemmas in (False, True):
        for name in TYPES:
            ranked = texts(mine("novels", type=name, top=500, lemmas=lemmas))
            places = {text: ranked.index(text) + 1 for text in EXAMPLES if text in ranked}
            print(name, "with --lemmas" if lemmas else "", ", ".join(ranked[:12]), places)


def likeness(mine):
    """The other PHRASE entries in the top 1,000, with the examples left out of both rankings."""
    for corpus in ("novels", "spoken"):
        default = texts(mine(corpus, top=1000 + LIKE_EXAMPLES))
        for draw in range(LIKE_DRAWS):
            examples = random.Random(draw).sample(sorted(entries(PHRASE)), LIKE_EXAMPLES)
            without = [text for text in default if text not in examples][:1000]
            liked = texts(mine(corpus, top=1000, like=examples))
            found = [sum(text in entries(PHRASE) for text in ranked) for ranked in (without, liked)]
            print(f"{corpus}, draw {draw}: {found[0]} by default, {found[1]} with --like")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--indexes", type=Path, metavar="DIR")
    folder = parser.parse_args().indexes

    def mine(corpus, **flags):
        is_word2vec = flags.get("vectors") == "word2vec" or flags.get("rank") == "paper"
        name = f"{corpus}-word2vec" if is_word2vec else corpus
        return mine_nice(data(corpus), index=folder and folder / name, workers=1, **flags)

    for part in (compare_rankings, frequent_candidates, places_in_types, likeness):
        part(mine)


if __name__ == "__main__":
    main()
