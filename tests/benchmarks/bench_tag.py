"""`tag`: its peak memory at ten times the text, and its time against the encoder's alone.

    python tests/benchmarks/bench_tag.py [WORDS]

The short text has WORDS words of a novel. Times are of whole processes on the long text. The peer
loads the same encoder and reads the same sentences in the same batches, and does nothing else.
"""

import gzip
import os
import pickle
import sys
import tempfile
from pathlib import Path

from measure import CLONETK, data, measure, report

from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of
from clonetk.nice.tagging import treebank_words

WORDS = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
ENCODER_ALONE = """
import pickle, sys
from clonetk.idioms.heads import ENGLISH_ENCODER
from clonetk.idioms.tagging.tagger import encoded
from clonetk.models.span_encoder import WordEncoder
with open(sys.argv[1], "rb") as file:
    for _ in encoded(pickle.load(file), WordEncoder(ENGLISH_ENCODER)):
        pass
"""


def sentences_of(path):
    with open_corpus(path) as corpus:
        index = index_of(corpus)
    sentences = (treebank_words(index.sentence(at), "en") for at in range(index.sentence_count))
    return list(filter(None, sentences))


def main(folder):
    novel = max(data("novels").iterdir(), key=lambda path: path.stat().st_size)
    words = gzip.decompress(novel.read_bytes()).decode("utf-8-sig").split()
    short, long, split = folder / "short.txt", folder / "long.txt", folder / "sentences"
    short.write_text(" ".join(words[:WORDS]), "utf-8")
    long.write_text(" ".join(words[: 10 * WORDS]), "utf-8")
    os.environ["CLONETK_CACHE"] = str(folder / "peer")
    split.write_bytes(pickle.dumps(sentences_of(long)))
    os.environ["CLONETK_CACHE"] = str(folder / "cache")
    small, large = (measure([*CLONETK, "tag", "-q", path]) for path in (short, long))
    alone = measure([sys.executable, "-c", ENCODER_ALONE, split])
    sizes = f"{10 * WORDS:,} words", large.peak_megabytes, f"{WORDS:,}", small.peak_megabytes
    report(*sizes, unit="MB")
    report("tag", large.seconds, "the encoder alone", alone.seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
