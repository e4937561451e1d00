"""Encoded rows in, count tables out."""

from bayesfleet.counting.counter import Counter
from bayesfleet.counting.families import CORES, FamilyCounter

__all__ = ["CORES", "Counter", "FamilyCounter"]
