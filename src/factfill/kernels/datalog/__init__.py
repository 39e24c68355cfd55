"""The kernel that joins the atoms of a clause."""

from ._join import BINDS, DIFFER, EACH, GIVEN, IGNORED, LACK, MATCH, REPEATS, Plan, join
