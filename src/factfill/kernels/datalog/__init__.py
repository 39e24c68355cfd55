"""The kernel that joins the atoms of a clause."""

from ._join import (
    BELOW,
    BINDS,
    DIFFER,
    EACH,
    GIVEN,
    IGNORED,
    LACK,
    MATCH,
    REACH,
    REPEATS,
    Plan,
    join,
)
