"""Choose a variable's parents from among those that come before it."""

from collections.abc import Sequence
from typing import TypeAlias

from bayesfleet import limits
from bayesfleet.structure.constraints import Constraints, members
from bayesfleet.structure.judge import Family, Judge

Choice: TypeAlias = tuple[float, int]
"""A family's score, and its parents."""

_CANDIDATES = 80


class ParentChooser:
    """Grow-shrink trees (Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld, 2023).

    Add the best parent while one helps, then remove those that no longer do. Every step is
    remembered, so most choices cost a few look-ups and no table.
    """

    def __init__(self, judge: Judge, constraints: Constraints) -> None:
        self._judge = judge
        self._constraints = constraints
        self._additions: dict[Family, list[int]] = {}
        self._shrunk: dict[Family, Choice] = {}
        self.candidates = list(constraints.allowed)
        if len(self.candidates) > _CANDIDATES:
            self._keep_closest_candidates()

    def _keep_closest_candidates(self) -> None:
        """In a wide model, try only arcs between a variable and its best single parents."""
        closest = list(self._constraints.required)
        for child, required in enumerate(self._constraints.required):
            larger = self._larger(child, required)
            self._judge.hear(larger)
            larger.sort(key=self._judge.verdicts.__getitem__, reverse=True)
            for _, parents in larger[: _CANDIDATES // 2]:
                closest[child] |= parents
                closest[(parents ^ required).bit_length() - 1] |= 1 << child
            for family in larger[_CANDIDATES // 2 :]:
                del self._judge.verdicts[family]
        self.candidates = [near & each for near, each in zip(closest, self.candidates, strict=True)]

    def choose(self, questions: Sequence[Family]) -> list[Choice]:
        """The best family for each child, given the set of variables that it may draw on.

        All questions advance together, so that the tables for one step go in one request.
        """
        choices: list[Choice] = [(0.0, 0)] * len(questions)
        waiting = list(range(len(questions)))
        while waiting:
            to_grow: dict[Family, None] = {}
            to_shrink: list[Family] = []
            asked, waiting = waiting, []
            for position in asked:
                if choice := self._walk(*questions[position], to_grow, to_shrink):
                    choices[position] = choice
                else:
                    waiting.append(position)
            if waiting:
                self._explore(list(to_grow), to_shrink)
        return choices

    def _walk(
        self, child: int, before: int, to_grow: dict[Family, None], to_shrink: list[Family]
    ) -> Choice | None:
        """The choice, or None after noting what must be judged first."""
        parents = self._constraints.required[child]
        while (additions := self._additions.get((child, parents))) is not None:
            for addition in additions:
                if addition & before:
                    parents |= addition
                    break
            else:
                return self._shrunk.get((child, parents)) or self._shrink(child, parents, to_shrink)
        to_grow[child, parents] = None
        return None

    def _shrink(self, child: int, grown: int, wanted: list[Family]) -> Choice | None:
        verdicts, parents = self._judge.verdicts, grown
        while idle := verdicts[child, parents].idle & ~self._constraints.required[child]:
            smaller = [(child, parents ^ 1 << parent) for parent in members(idle)]
            if any(family not in verdicts for family in smaller):
                wanted += smaller
                return None
            _, parents = max(smaller, key=lambda family: verdicts[family].value)
        choice = self._shrunk[child, grown] = verdicts[child, parents].value, parents
        return choice

    def _explore(self, to_grow: list[Family], to_shrink: list[Family]) -> None:
        options = [self._larger(*family) for family in to_grow]
        self._judge.hear([*to_grow, *to_shrink, *(each for larger in options for each in larger)])
        verdicts = self._judge.verdicts
        for (child, parents), larger in zip(to_grow, options, strict=True):
            helpful = [each for each in larger if not verdicts[each].idle & (each[1] ^ parents)]
            helpful.sort(key=lambda family: verdicts[family].value, reverse=True)
            self._additions[child, parents] = [grown ^ parents for _, grown in helpful]

    def _larger(self, child: int, parents: int) -> list[Family]:
        if parents.bit_count() >= self._constraints.parent_limit:
            return []
        room = limits.SEARCHED_TABLE_CELLS // self._constraints.cells(parents | 1 << child)
        return [
            (child, parents | 1 << parent)
            for parent in members(self.candidates[child] & ~parents)
            if self._constraints.cardinalities[parent] <= room
        ]
