"""Turning the attributes of entities into facts that models can use as evidence."""

from ._evidence import Pairs, evidence_of, with_classes_as_facts, with_evidence
from ._names import display_names, entities_called, name_attribute, shared_words, shown
from ._words import Words, find_words
