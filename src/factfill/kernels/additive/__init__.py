"""The additive model's kernel."""

from ._two_hops import count_two_hops
