"""Exact answers from a network's tables, in NumPy alone, so that the first one comes at once."""

from bayesfleet.inference.answer import Answer

__all__ = ["Answer"]
