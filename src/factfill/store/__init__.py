"""The immutable fact store and its indexes."""

from . import survey
from ._attributes import SECONDS_A_DAY, Attribute, AttributeType, native_value
from ._claims import Claims, EncodedQueries, NamedClaims
from ._evidence_names import (
    ALIKE,
    MARK,
    attributes_of,
    class_names,
    evidence_relation,
    is_word,
    plain_entity,
    plain_relation,
    value_names,
    value_of,
    value_type,
    word_names,
)
from ._facts import Fact, Facts
from ._fingerprint import Fingerprint
from ._index import Graph, Lookup, find_groups, query_keys
from ._labels import Labels
from ._mirrors import Mirrors, all_mirrors, constant_mirrors, find_mirrors, mirror_leaders
from ._neighbours import Neighbours
from ._numbering import (
    ABSENT,
    distinct,
    encode_name,
    encode_names,
    indexes_by_key,
    name_hashes,
    places_in_runs,
    run_starts,
    runs,
    stable_sort,
    vocabulary_of,
)
from ._ranges import Lists, expand_ranges, locate, offsets
from ._schema import MAX_ARITY, Schema
from ._split import by_relation, divide, hold_out, hold_out_with_mirrors
