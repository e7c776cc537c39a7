"""Universal parts of speech (UPOS): from other tag sets, and for sentences that have no tags."""

import re
from bisect import bisect_right
from functools import cache, lru_cache

import regex

from clonetk.text.tags import lemma_as, tag, tags_of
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
TAGGERS = {"en": "C5", "de": "STTS"}
"""The languages that there is a tagger for, with its tag set."""

_PIECE = regex.compile(rf"{WORD.pattern}|[,;:.!?()—–]|--")
_CLITIC = regex.compile(r"(?i)(?<=\w)(?:n['’]t|['’](?:s|re|ve|ll|d|m))$")
# By the tags that follow it, whether a word is of the first of its two classes.
_BEFORE = {
    "AUX|VERB": re.compile("((AV0|XX0|PN.|NP0) )*V"),
    "DET|PRON": re.compile("AJ|N|CRD|ORD|AT0|DPS|DT0"),
}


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


@lru_cache(maxsize=2**18)
def possible_classes(word: str, language: str) -> frozenset[str]:
    """Every class that the tagger may give a word, in any sentence."""
    if _CLITIC.search(word):
        return frozenset(UPOS)
    found = [classes_of(name, TAGGERS[language]) or {"X"} for name in tags_of(word, language)]
    return frozenset().union(*found)


def class_at(sentence: str, offset: int, language: str) -> str:
    """The class of the word that has this character. "don't" has that of "do"."""
    starts, _, tags = _tagged(sentence, language)
    at = bisect_right(starts, offset) - 1
    classes = sorted(classes_of(tags[at], TAGGERS[language])) or ["X"]
    test = _BEFORE.get("|".join(classes))
    return classes[0] if test and test.match(" ".join(tags[at + 1 : at + 6])) else classes[-1]


def lemma_at(sentence: str, offset: int, language: str) -> str:
    """The tagger's lemma for the word that has this character."""
    starts, words, tags = _tagged(sentence, language)
    at = bisect_right(starts, offset) - 1
    if tags[at] == "NN2":
        import lemminflect

        # The tagger takes "leaves" for the plural of "leave".
        return str(min(lemminflect.getLemma(normalise(words[at]), "NOUN"), key=len, default=""))
    return normalise(lemma_as(words[at], tags[at], language))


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
