"""Encoded rows in, count tables out."""

from bayesfleet.counting.counter import Counter
from bayesfleet.counting.families import FamilyCounter

__all__ = ["Counter", "FamilyCounter"]
