"""Languages: what users call them, what each model calls them, and the script they come in."""

from collections.abc import Iterable
from dataclasses import dataclass

import langcodes
import regex
from language_data import names
from language_data.util import data_filename

from clonetk.core import UsageError, excerpt

# ISO 15924 codes that stand for a mixture or a variant of Unicode's scripts.
_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hira", "Kana"], "Kore": ["Hang"]}
# The member that stands for a macrolanguage in translation models, where langcodes has another
# or none: Bokmål for Norwegian, Southern Pashto, Ayacucho Quechua and Nigerian Fulfulde.
_STANDARD_FORMS = {"nb": "no", "pbt": "ps", "quy": "qu", "fuv": "ff"}
# Regions with one main variety that ISO 639-3 counts as a language. All are in Arabic script.
_REGIONAL = {
    "ar-DZ": "arq",
    "ar-EG": "arz",
    "ar-IQ": "acm-Arab",
    "ar-JO": "ajp-Arab",
    "ar-LB": "apc",
    "ar-MA": "ary",
    "ar-PS": "ajp-Arab",
    "ar-SY": "apc",
    "ar-TN": "aeb",
    "az-IR": "azb-Arab",
    "ku-IQ": "ckb",
}
# M2M-100's code for Northern Sotho is in no standard.
_MODEL_SPELLINGS = {"ns": "nso"}


@dataclass(frozen=True)
class Language:
    code: str
    """As the user wrote it, or the usual code if they gave a name."""

    @classmethod
    def named(cls, text: str) -> "Language":
        """From a code ("hi", "hin", "hin_Deva", "pt-BR") or an English name ("Hindi")."""
        text = text.strip()
        if langcodes.tag_is_valid(text):
            return cls(text)
        # "Chinese (Traditional)" is listed as "Traditional Chinese".
        for name in (text, regex.sub(r"(.+) \((.+)\)", r"\2 \1", text)):
            if code := _code_of_name(name):
                return cls(code)
        raise UsageError(f"{excerpt(text)} is no language", "Give a code such as fr or hi.")

    @property
    def name(self) -> str:
        return str(_variety(self.code).display_name())

    def among(self, codes: Iterable[str]) -> str | None:
        """Which of a model's codes is this language or, failing that, the nearest form of it."""
        codes = list(codes)
        if self.code in codes:
            return self.code
        tags = {code: _tag(code) for code in codes if langcodes.tag_is_valid(_tag_text(code))}
        for wanted in (_variety(self.code), _tag(self.code)):
            alike = [code for code, tag in tags.items() if _language(tag) == _language(wanted)]
            in_script = [code for code in alike if _script(tags[code]) == _script(wanted)]
            # Whoever names neither a script nor a region takes the script that the model has.
            if in_script or wanted.script or wanted.territory:
                alike = in_script
            if alike:
                return min(alike, key=lambda code: _distance(wanted, tags[code]))
        return None

    def is_same_as(self, code: str) -> bool:
        """Whether a model's code names this very language, in its script and of its region."""
        ours, theirs = _variety(self.code), _variety(code)
        return (
            _language(ours) == _language(theirs)
            and _script(ours) == _script(theirs)
            and ours.territory == theirs.territory
        )

    def is_written_by(self, code: str) -> bool:
        """Whether a model's code gives this variety: "pt" gives "pt-BR", its commonest."""
        ours, theirs = _variety(self.code), _variety(code)
        regions = (None, theirs.maximize().territory)
        return _language(ours) == _language(theirs) and ours.territory in regions

    def is_script_of(self, text: str) -> bool:
        """Whether a third of the letters, at least, are in the language's script."""
        script = _script(_tag(self.code))
        classes = "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.get(script, [script]))
        try:
            native = len(regex.findall(f"[{classes}]", text))
        except regex.error:
            return True
        return 3 * native >= len(regex.findall(r"\p{L}", text))


def _code_of_name(name: str) -> str | None:
    """By any of a language's English names. `langcodes.find` would also take "French toast"."""
    table = names.load_trie(data_filename("trie/en/name_to_language.marisa"))
    key = names.normalize_name(name)
    return str(langcodes.find(name, language="en")) if key in table else None


def _tag_text(code: str) -> str:
    return _MODEL_SPELLINGS.get(code, code)


def _tag(code: str) -> langcodes.Language:
    return langcodes.get(_tag_text(code))


def _variety(code: str) -> langcodes.Language:
    """The tag of a region's variety where that has a code of its own: "arz" for "ar-EG"."""
    tag = _tag(code)
    variety = _REGIONAL.get(f"{tag.language}-{tag.territory}")
    return langcodes.get(variety) if variety and tag.script in (None, "Arab") else tag


def _language(tag: langcodes.Language) -> str:
    """One code for a language and its standard form: "ar" for both "ar" and "arb"."""
    language = tag.prefer_macrolanguage().language or ""
    return _STANDARD_FORMS.get(language, language)


def _script(tag: langcodes.Language) -> str:
    """The script that the tag names, or else the likely one."""
    likely = tag.update_dict({"language": _language(tag)}).maximize().script or ""
    return "Kore" if likely == "Hang" else likely


def _distance(wanted: langcodes.Language, offered: langcodes.Language) -> tuple[bool, ...]:
    """Sorts the same region first, then no region; and the same code before its synonyms."""
    return (
        offered.territory != wanted.territory,
        offered.territory is not None,
        offered.language != wanted.language,
    )
