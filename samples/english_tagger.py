"""Make the head that `tag` ships.

    python english_tagger.py dimsum-train.cupt magpie.jsonl wordnet.txt wiktionary-idioms.txt \\
        ../clonetk/idioms/tagging/english

CREDIT names the data. The head is under CC BY-SA 4.0, as two of its sources are.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path

import clonetk
from clonetk.idioms.formats.tagged import Expression, Sentence
from clonetk.idioms.heads import ENGLISH_ENCODER
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.tagging.features import OWNER, HashedLexicon, lemma_key
from clonetk.idioms.tagging.learning import TrainingSentence, fitted, read_training
from clonetk.models.span_encoder import WordEncoder
from clonetk.nice.tagging import treebank_words

CREDIT = (
    "CC BY-SA 4.0. Fitted on the reviews of DiMSUM 2016 (Schneider, Hovy, Johannsen and Carpuat), "
    "whose labels are STREUSLE 2.1's (CC BY-SA 4.0), and on the training split of MAGPIE "
    "(Haagsma, Bos and Nissim 2020; CC BY 4.0), as extracted by Dankers et al. 2022. It holds "
    "hashes of the phrases of Open English WordNet (CC BY 4.0), and of idioms by Wiktionary's "
    "contributors (CC BY-SA), as listed by Haagsma."
)
THRESHOLD = 0.65
"""Above the threshold of the best F1, since a false mark costs a reader more than a missed one."""
MAGPIE_WORDS = 24
"""Longer sentences take longer to encode, and teach no more."""
SLOTS = {"someone", "somebody", "something"}
AUXILIARIES = {("have", "to"), ("go", "to"), ("be", "to")}
NOMINAL = {"NOUN", "ADJ", "NUM", "X", "SYM", "PUNCT"}


def keys_of(words, owners=False):
    """A phrase's lemmas. Slots, which other words fill, are left out, but perhaps not `owners`."""
    forms = [word.form for word in words]
    for at in reversed(range(1, len(forms))):
        if forms[at] == "'s" and forms[at - 1] in (*SLOTS, "one"):
            forms[at - 1 : at + 1] = [OWNER]
    keys = (lemma_key(form, "en") for form in forms)
    return tuple(key for key in keys if key not in SLOTS and (owners or key != OWNER))


def listed_phrases(paths):
    lines = (line for path in paths for line in Path(path).read_text("utf-8").splitlines())
    written = [treebank_words(line, "en") for line in lines]
    phrases = {keys_of(words, owners) for words in written for owners in (False, True)}
    return {phrase for phrase in phrases if len(phrase) > 1}


def is_phrase(words, phrases):
    """A reader does not look for grammar ("had to", "pleased with"), names or free compounds."""
    tags, keys = {word.tag for word in words}, keys_of(words)
    if keys in AUXILIARIES or [word.tag for word in words] == ["ADJ", "ADP"]:
        return False
    if keys in phrases:
        return "PROPN" not in tags or not tags <= {"PROPN", "DET", *NOMINAL}
    return "PROPN" not in tags and not tags <= NOMINAL


def reviews(dimsum, phrases):
    """The tweets state no licence, and are left out."""
    for sentence, language, _ in read_training(dimsum, DatasetOptions(), "en"):
        if "ewtb" in sentence.fields["sentence_id"]:
            kept = [
                expression
                for expression in sentence.expressions
                if is_phrase([sentence.words[at] for at in expression.words], phrases)
            ]
            yield TrainingSentence(sentence._replace(expressions=kept), language)


def magpie_lesson(row):
    """MAGPIE marks one idiom's lexical words. Its other words are found by their lemmas."""
    words = treebank_words(row["context"][2], "en")
    keys = keys_of(treebank_words(row["idiom"], "en"))
    starts = {start for start, _ in row["offsets"]}
    lexical = {at for at, word in enumerate(words) if word.span[0] in starts}
    matches = HashedLexicon.of_phrases([keys]).matches(
        [lemma_key(word.form, "en") for word in words]
    )
    chains = [chain for chain, _ in matches if lexical <= set(chain)]
    if len(words) > MAGPIE_WORDS or len(keys) < 2 or not lexical or not chains:
        return None
    chain = min(chains, key=lambda chain: (chain[-1] - chain[0], chain))
    marked = [Expression(list(chain), "MWE")] if row["label"] == "i" else []
    sentence = Sentence(row["context"][2], words, marked, row)
    return TrainingSentence(sentence, "en", range(chain[0], chain[-1] + 1))


def magpie_uses(magpie):
    """A figurative and a literal use of each idiom, where it has them."""
    groups = defaultdict(list)
    for row in clonetk.read_records(magpie):
        if row["split"] == "training" and row["label"] in ("i", "l"):
            groups[row["idiom"], row["label"]].append(row)
    chance = random.Random(0)
    for _, rows in sorted(groups.items()):
        chance.shuffle(rows)
        if lesson := next(filter(None, map(magpie_lesson, rows)), None):
            yield lesson


def english_tagger(dimsum, magpie, lists, encoder):
    phrases = listed_phrases(lists)
    lessons = [*reviews(dimsum, phrases), *magpie_uses(magpie)]
    tagger = fitted(lessons, ENGLISH_ENCODER, encoder, HashedLexicon.of_phrases(phrases), seed=0)
    tagger.threshold, tagger.credit = THRESHOLD, CREDIT
    return tagger


if __name__ == "__main__":
    dimsum, magpie, *lists, out = sys.argv[1:]
    english_tagger(dimsum, magpie, lists, WordEncoder(ENGLISH_ENCODER)).save(Path(out))
