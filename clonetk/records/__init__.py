"""One typed schema for each kind of record; reading, checking and writing records."""

from clonetk.records.fields import (
    MASK,
    SPAN_FIX,
    SPLITS,
    Span,
    number_field,
    parts,
    text_field,
    whole_field,
)
from clonetk.records.jsonl import read_records, records_of, write_records
from clonetk.records.kinds import KINDS, Schema, checked, extended, kind_of, require, wrong_kind
from clonetk.records.rows import BadRows, Record, Row, located, reject, where
