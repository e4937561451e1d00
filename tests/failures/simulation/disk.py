"""A stand-in for `Database`, whose process can die in the middle of a commit."""

import copy
from contextlib import contextmanager


class Killed(Exception):
    """The process died before its transaction reached the disk."""


class Disk:
    """`notes` are the simulation's own: which rows the contents ought to stand for."""

    path = "the simulated disk"

    def __init__(self, notes):
        self.notes = notes
        self.dies_in_commit = False
        self._entries, self._draft = {}, None

    def backup(self):
        """Entries and notes are replaced and never changed, so they can be shared."""
        return copy.copy(self)

    @contextmanager
    def transaction(self):
        self._draft = dict(self._entries)
        yield
        draft, self._draft = self._draft, None
        if self.dies_in_commit:
            self.dies_in_commit = False
            raise Killed
        self._entries = draft

    def put(self, kind, key, entry):
        self._draft.pop((kind, key), None)
        if entry is not None:
            self._draft[kind, key] = dict(entry)

    def get(self, kind, key=""):
        return self._entries.get((kind, key))

    def all(self, kind):
        return {key: entry for (other, key), entry in self._entries.items() if other == kind}
