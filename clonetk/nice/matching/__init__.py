"""Finding an expression's matches in an index: exact, inflected or loose."""

from clonetk.nice.matching.matcher import Matcher, Strictness
from clonetk.nice.matching.sequences import Matches
