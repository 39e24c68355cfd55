"""The kernel that finds the texts which share the most words."""

from ._alike import most_alike
