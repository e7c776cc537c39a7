import random
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from clonetk.corpus.arrays import SENTENCE_END, open_bundle, save_bundle
from clonetk.corpus.index import Lookup
from clonetk.corpus.ngrams import Ngrams
from clonetk.corpus.shards import ShardFile, Shards
from clonetk.corpus.workers import Workers
from clonetk.nice.mining.pipeline import mine_nice
from clonetk.nice.mining.text import ShardedText

PEOPLE = ["he", "she", "the doctor", "the farmer", "a sailor", "the cook", "Mary Barton"]
VERBS = ["saw", "found", "opened", "painted", "sold", "wanted", "carried", "washed", "lost"]
ADJECTIVES = ["old", "new", "red", "green", "small", "large", "heavy", "broken", "cheap", "dark"]
NOUNS = ["box", "door", "cart", "boat", "coat", "lamp", "table", "chair", "basket", "bottle"]
PLACES = ["garden", "kitchen", "village", "market", "church", "field", "dining room"]
ASIDES = ["by and large", "as it were", "for good measure", "for good reason", "in due course"]
CLAUSES = ["gave up", "took a bath", "kicked the bucket", "made up his mind"]


def invent_text(sentences, seed=0):
    """English-like sentences, a line each, with some fixed expressions planted among free ones."""
    rng = random.Random(seed)
    pick = rng.choice
    lines = []
    for _ in range(sentences):
        thing = f"{pick(['the', 'a', 'his', 'that'])} {pick(ADJECTIVES)} {pick(NOUNS)}"
        line = f"{pick(PEOPLE)} {pick(VERBS)} {thing} {pick(['in', 'near'])} the {pick(PLACES)}"
        if rng.random() < 0.1:
            line += f", and {pick(PEOPLE)} {pick(CLAUSES)}"
        if rng.random() < 0.15:
            line += f", {pick(ASIDES)}"
        lines.append(f"{line[0].upper()}{line[1:]}.\n")
    return "".join(lines)


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    path = tmp_path_factory.mktemp("story") / "story.txt"
    path.write_text(invent_text(1500))
    return path


@pytest.fixture(scope="session")
def mined(story):
    """Every candidate of `story`, with its index beside it."""
    return mine_nice(
        story, top=0, keep_all=True, index=story.with_name("index"), epochs=5, workers=1
    )


@pytest.fixture(scope="session")
def workers(tmp_path_factory):
    threads = Workers(2)
    with threads.working_in(tmp_path_factory.mktemp("scratch")):
        yield threads


@pytest.fixture(scope="session")
def text_of(workers):
    """Token ids below `types` as a text, cut after sentences into at most so many shards."""

    def build(tokens, types, shards=1):
        tokens = np.array(tokens, dtype=np.int32)
        ends = np.flatnonzero(tokens == SENTENCE_END) + 1
        cuts = [part[-1] for part in np.array_split(ends, shards) if len(part)]
        files = []
        for low, high in pairwise([0, *cuts]):
            leaders, places = np.unique(tokens[low:high], return_inverse=True)
            [path] = workers.new_paths(1)
            save_bundle(path, Ngrams.of(places.astype(np.int32), leaders)._asdict())
            files.append(ShardFile(path, int(high - low), 0, 0, open_bundle(path).checksum))
        index = SimpleNamespace(shards=Shards(files), vocabulary=range(types))
        index.ngrams = Lookup(index.shards, types)
        index.word_counts = index.ngrams.word_counts()
        return ShardedText(index, workers)

    return build
