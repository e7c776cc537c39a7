"""Parts of speech: from the taggers that HanTa bundles, and as universal classes (UPOS).

HanTa gives C5 tags in English and STTS tags in German. A corpus's own tags may be of other sets.
"""

import math
import re
from bisect import bisect_right
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import regex

from clonetk.text.tokens import WORD, normalise

UPOS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN"),
    *("NUM", "PART", "PRON", "PROPN", "SCONJ", "VERB", "X"),
)

# Where a tag does not settle the class, both are given.
TAG_SETS = {
    "UPOS": " ".join(f"{name}={name}" for name in UPOS) + " X=SYM|PUNCT CCONJ=CONJ",
    "C5": """ADJ=AJ[0CS]|ORD ADP=PR[FP]|AVP ADV=AV[0Q] AUX=VB[BDGINZ]|VM0 AUX|VERB=V[DH][BDGINZ]
        CCONJ=CJC DET=AT0 DET|PRON=DT[0Q] INTJ=ITJ NOUN=NN[012]? NUM=CRD PART=POS|TO0|XX0
        PRON=PN[IPQX]|DPS|EX0 PROPN=NP0 SCONJ=CJ[ST] VERB=VV[BDGINZ] X=UNC|ZZ0""",
    "STTS": """ADJ=ADJ[AD] ADP=AP(PR|PRART|PO|ZR)|PTKVZ|KOKOM ADV=ADV|PR?O?AV|PWAV
        AUX=V[AM](FIN|IMP|INF|PP) CCONJ=KON DET=ART|P(D|I|ID|POS|REL|W)AT INTJ=ITJ|PTKANT
        NOUN=NN[AI]? NUM=CARD PART=PTK(A|NEG|ZU) PRON=P(D|I|POS|REL|W)S|PPER|PRF PROPN=NE
        SCONJ=KOU[IS] VERB=VV(FIN|IMP|INF|IZU|PP) X=FM|XY|TRUNC""",
    "Penn": r"""ADJ=JJ[RS]? ADP=RP ADP|PART=TO ADP|SCONJ=IN ADV=RB[RS]?|WRB AUX=MD
        AUX|VERB=V[BH][DGNPZ]? CCONJ=CC DET=[PW]?DT INTJ=UH NOUN=NNS? NUM=CD PART=POS
        PRON=(PRP|PP|WP)[$Z]?|EX PROPN=NN?PS? SCONJ=IN/THAT VERB=VV[DGNPZ]? X=FW|LS|SYM""",
}
# The universal tags, and those of the Penn Treebank, CLAWS, STTS, MULTEXT and TreeTagger.
_OPEN_CLASSES = {
    "NOUN": "NOUN|PROPN|SUBST|N|N[NP].*|N[EC]|NOM|NAM|N[cp].*",
    "VERB": "VERB|AUX|MD|V|V[ABDHMV].*|VER:.*|V[am].*",
    "ADJ": "ADJ.*|JJ.*|AJ[0CS]",
    "ADV": "ADV|R[BR].?|AV0",
}
_OTHER_CLASSES = ("ADP", "CCONJ", "DET", "INTJ", "NUM", "PART", "PRON", "SCONJ")
TAGGERS = {"en": "C5", "de": "STTS"}
"""The languages that there is a tagger for, with its tag set."""

_MODELS = {"en": "morphmodel_en.pgz", "de": "morphmodel_ger.pgz"}
_PIECE = regex.compile(rf"{WORD.pattern}|[,;:.!?()—–]|--")
_CLITIC = regex.compile(r"(?i)(?<=\w)(?:n['’]t|['’](?:s|re|ve|ll|d|m))$")
# By the tags that follow it, whether a word is of the first of its two classes.
_FOLLOWING_TAGS = {
    "AUX|VERB": re.compile("((AV0|XX0|PN.|NP0) )*V"),
    "DET|PRON": re.compile("AJ|N|CRD|ORD|AT0|DPS|DT0"),
}


def tag(words: list[str], language: str = "en") -> list[str]:
    """The tag of each word of a sentence, or of a stretch of one."""
    tags: list[str] = _tagger(language).tag_sent([_plain(word) for word in words], taglevel=0)
    return tags


@lru_cache(maxsize=2**16)
def _lemma_as(word: str, name: str, language: str) -> str:
    """The lemma of a word that has this tag."""
    return str(_tagger(language).analyze(_plain(word), pos=name)[0])


@lru_cache(maxsize=2**17)
def possible_tags(word: str) -> frozenset[str]:
    """The tags that a word has with any likelihood, out of context."""
    return frozenset(name for name, _ in _tagger("en").tag_word(_plain(word), casesensitive=False))


def likeliest_tags(word: str) -> frozenset[str]:
    """A word's likeliest tag out of context, and any that is over a third as likely."""
    scored = _tagger("en").tag_word(_plain(word), casesensitive=False)
    return frozenset(name for name, log_p in scored if log_p > scored[0][1] - 1)


def _plain(word: str) -> str:
    """The tagger knows "I" only as a capital, and its time grows fast with a word's length."""
    return "I" if word == "i" else word[-24:]


def is_german_name(word: str) -> bool:
    """Whether a German word with a capital is likelier a proper noun than anything else."""
    return german_class(_plain(word).capitalize()) == "NE"


@lru_cache(maxsize=2**16)
def is_only_german_name(word: str) -> bool:
    """Whether the tagger knows a word, as it is written, for a proper noun and nothing else."""
    scored = _tagger("de").tag_word(_plain(word))
    is_guess = not scored or scored[0][1] < -20
    return not is_guess and [name for name, _ in scored] == ["NE"]


@lru_cache(maxsize=2**16)
def german_class(word: str) -> str:
    """The likeliest STTS tag of a German word, as it is written."""
    scored = _tagger("de").tag_word(_plain(word))
    return str(scored[0][0]) if scored else ""


def german_verbs(word: str) -> set[str]:
    """The verbs that a German word in lower case is likely to be a finite form or participle of."""
    tagger = _tagger("de")
    scored = tagger.tag_word(word)
    likely = (name for name, log_p in scored if log_p > scored[0][1] - 2)
    return {tagger.analyze(word, pos=name)[0] for name in likely if name in ("VV(FIN)", "VV(PP)")}


@cache
def _tagger(language: str) -> Any:
    from HanTa import HanoverTagger

    # The model is a pickle, and by its bare name HanTa would look in the working folder first.
    model = Path(HanoverTagger.__file__).with_name(_MODELS[language])
    tagger = HanoverTagger.HanoverTagger(str(model))
    # Most of the time would go on analysing the same rare words again.
    tagger.analyze_forward = lru_cache(maxsize=2**17)(tagger.analyze_forward)
    return tagger


def joined(values: list[str]) -> str:
    """The lemma or tag of a token that is several words, as "du" is. Each must have one.

    >>> joined(["ADP", "DET"]), joined(["de", ""])
    ('ADP+DET', '')
    """
    return "+".join(values) if all(values) else ""


def parts_of(value: str) -> list[str]:
    """The lemmas or tags that were `joined`, and those of a tagger that could not choose.

    >>> parts_of("de+le"), parts_of("fallen|gefallen"), parts_of("c++")
    (['de', 'le'], ['fallen', 'gefallen'], ['c++'])
    """
    return re.split(r"(?<=[^+|])[+|](?=[^+|])", value)


@cache
def classes_of(name: str, tag_set: str) -> frozenset[str]:
    """The classes that a tag may stand for, or none if it is not of this set.

    >>> sorted(classes_of("VHD", "C5")), sorted(classes_of("AJ0-NN1", "C5"))
    (['AUX', 'VERB'], ['ADJ'])
    """
    # The BNC gives the likelier of two tags first, and HanTa writes "VV(FIN)".
    plain = re.sub(r"-.*|[()]", "", name.upper())
    rules = (rule.split("=") for rule in TAG_SETS[tag_set].split())
    return frozenset(next((own.split("|") for own, tags in rules if re.fullmatch(tags, plain)), ()))


def word_class(tag: str) -> str:
    """The rough class of a tag of any set, or "". Names are nouns, and auxiliaries verbs.

    >>> word_class("NN2"), word_class("VVFIN"), word_class("DET"), word_class("NN1-VVB")
    ('NOUN', 'VERB', 'DET', '')
    """
    classes = {
        next((name for name, tags in _OPEN_CLASSES.items() if re.fullmatch(tags, choice)), "")
        for choice in re.split(r"[-|+](?=[A-Z]{2})", tag)
    }
    return tag if tag in _OTHER_CLASSES else classes.pop() if len(classes) == 1 else ""


@lru_cache(maxsize=2**18)
def possible_classes(word: str, language: str) -> frozenset[str]:
    """Every class that the tagger may give a word, in any sentence."""
    if _CLITIC.search(word):
        return frozenset(UPOS)
    scored = _tagger(language).tag_word(_plain(word), cutoff=math.inf)
    return frozenset().union(*(classes_of(name, TAGGERS[language]) or {"X"} for name, _ in scored))


def class_at(sentence: str, offset: int, language: str) -> str:
    """The class of the word that has this character. "don't" has that of "do"."""
    starts, _, tags = _tagged(sentence, language)
    at = bisect_right(starts, offset) - 1
    classes = sorted(classes_of(tags[at], TAGGERS[language])) or ["X"]
    test = _FOLLOWING_TAGS.get("|".join(classes))
    return classes[0] if test and test.match(" ".join(tags[at + 1 : at + 6])) else classes[-1]


def lemma_at(sentence: str, offset: int, language: str) -> str:
    """The tagger's lemma for the word that has this character."""
    starts, words, tags = _tagged(sentence, language)
    at = bisect_right(starts, offset) - 1
    if tags[at] == "NN2":
        import lemminflect

        # The tagger takes "leaves" for the plural of "leave".
        return str(min(lemminflect.getLemma(normalise(words[at]), "NOUN"), key=len, default=""))
    return normalise(_lemma_as(words[at], tags[at], language))


@lru_cache(maxsize=2**14)
def _tagged(sentence: str, language: str) -> tuple[list[int], list[str], list[str]]:
    """Each token's start, the token, and its tag. Quotation marks only mislead the tagger."""
    starts = []
    words = []
    for piece in _PIECE.finditer(sentence):
        clitic = _CLITIC.search(piece[0])
        cut = clitic.start() if clitic else len(piece[0])
        for start, word in (0, piece[0][:cut]), (cut, piece[0][cut:]):
            if word:
                starts.append(piece.start() + start)
                words.append(word.replace("’", "'"))
    return starts, words, tag(words, language)
