"""An index's table of candidates, which is made when first needed and then kept with it."""

from pathlib import Path

from clonetk.core import DataError, log
from clonetk.corpus.arrays import Arrays
from clonetk.corpus.building.staging import scratch_beside
from clonetk.corpus.index import Index
from clonetk.corpus.parallel.workers import Workers
from clonetk.nice.mining.candidates.mined_text import MinedText
from clonetk.nice.mining.candidates.plain import plain_table
from clonetk.nice.mining.candidates.pooled import pooled_table
from clonetk.nice.mining.candidates.table import Table
from clonetk.nice.mining.settings import MiningSettings
from clonetk.text.closed_classes import CLOSED_CLASSES
from clonetk.text.languages import UNDETERMINED


def candidate_table(
    index: Index, settings: MiningSettings, english: bool, lemmas: bool, workers: Workers
) -> Table:
    """The word-for-word candidates, or with `lemmas` the pooled ones."""
    language = index.language if index.language in CLOSED_CLASSES else None
    if english or language == "en":
        language = "en" if english else None
    if language is None:
        known = "word classes are known for English, French and German only"
        if lemmas:
            fix = "Leave it out, or name one of those with --language."
            raise DataError(f"--lemmas cannot pool this corpus's forms: {known}", fix)
        log.warning("Types go by place in the sentence, and none is verbal or binomial: %s.", known)

    min_count = settings.min_count_for(int(index["mined_words"][0]))

    def word_for_word(folder: Path | None) -> Arrays:
        with scratch_beside(folder, workers):
            text = MinedText(index, workers, language, min_count, rarest=min_count)
            return plain_table(text, settings.max_words)

    def pooled(folder: Path | None) -> Arrays:
        log.info("Pooling the candidates' forms. The index will keep them.")
        with scratch_beside(folder, workers):
            return pooled_table(MinedText(index, workers, language, min_count, rarest=1), plain)

    suffix = language or UNDETERMINED
    plain = Table(index.layer(f"plain_{suffix}", word_for_word))
    return Table(index.layer(f"pooled_{suffix}", pooled)) if lemmas else plain
