"""Predicting one column of values, such as a genre or a year of birth, from what lies around it."""

from ._choosing import filler_for
from ._column import Column
from ._evidence import facts_behind
from ._filler import FEWEST_KNOWN, Filler, Proposals, Quality
from ._surroundings import Surroundings
