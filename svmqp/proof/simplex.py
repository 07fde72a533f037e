"""An exactly feasible point near a given one: the simplex method of Dutertre and de Moura (2006).

Each row of the tableau gives a basic variable in terms of the others, which stay where they are
until a basic one is outside its bounds. From a point that is feasible but for rounding, the pivots
are few and the moves tiny.

A held variable never moves, and may be known only to within a radius. The point is then feasible
whatever its true value is, as the basic variables follow it.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from svmqp.proof.rationals import ONE, ZERO, Rational, rational, total

Terms = dict[int, Rational]
#: A lower and an upper bound, or None for none.
Bounds = tuple[Rational | None, Rational | None]
FREE, NON_NEGATIVE, EQUAL_TO_ZERO = (None, None), (ZERO, None), (ZERO, ZERO)

# Work is counted in entries of the tableau, each with one more for every BITS bits of the pivot.
# The budget is WORK_FOR_EACH for each entry that was given, plus MORE_WORK: under a minute.
BITS, WORK_FOR_EACH, MORE_WORK = 500, 30, 5e6
# A step past this share of the largest value is owed to a small pivot, not to rounding. It is
# taken only if none is this many times shorter.
SMALL_STEP, SHORTER = rational(1e-9), 1000


class Tableau:
    def __init__(self) -> None:
        self.values: list[Rational] = []
        self.radii: Terms = {}
        self._bounds: list[Bounds] = []
        self._rows: dict[int, Terms] = {}
        self._rows_using: defaultdict[int, set[int]] = defaultdict(set)
        self._unchecked: list[int] = []
        self._budget, self._small = MORE_WORK, ZERO

    def add(self, value: Rational, bounds: Bounds = FREE, radius: Rational | None = None) -> int:
        """A variable, which is held if it has a radius. They are numbered from 0."""
        self.values.append(value)
        self._bounds.append(bounds)
        self._small = max(self._small, SMALL_STEP * abs(value))
        if radius is not None:
            self.radii[len(self.values) - 1] = radius
        return len(self.values) - 1

    def require(self, terms: Terms, constant: Rational, bounds: Bounds) -> None:
        """Bound a sum. Add the shortest equalities first, for that is the order of the pivots."""
        value = constant + total(coef * self.values[at] for at, coef in terms.items())
        self._rows[basic := self.add(value, bounds)] = {}
        self._budget += WORK_FOR_EACH * len(terms)
        self._add_to(basic, terms, ONE)

    def add_move(self, changes: Iterable[tuple[int, Rational, Rational]], reach: Rational) -> int:
        """A step within ±reach, each unit of which moves held variables by a change ± an error."""
        step = self.add(ZERO, (-reach, reach))
        for held, change, error in changes:
            self.radii[held] += reach * error
            self._budget -= len(self._rows_using[held])
            for basic in self._rows_using[held]:
                self._add_to(basic, {step: self._rows[basic][held]}, change)
        return step

    def ends(self, variable: int) -> tuple[Rational, Rational]:
        terms = self._rows.get(variable, {variable: ONE}).items()
        radius = total(abs(coef) * size for at, coef in terms if (size := self.radii.get(at)))
        return self.values[variable] - radius, self.values[variable] + radius

    def solve(self, add_moves: Callable[[Terms], None] | None = None) -> bool:
        """Whether a feasible point was found within the budget.

        `add_moves` is given the held terms of a row that no small step can mend, and may add moves.
        """
        while self._unchecked and self._budget > 0:
            basic = heapq.heappop(self._unchecked)
            if basic not in self._rows or self._unchecked[:1] == [basic]:
                continue
            (lower, upper), (low, high) = self._bounds[basic], self.ends(basic)
            self._budget -= len(self._rows[basic])
            is_low = lower is not None and low < lower
            is_met = not is_low and (upper is None or high <= upper)
            # An equality that holds leaves the basis too, or the next step would break it.
            if is_met and self._bounds[basic] != EQUAL_TO_ZERO:
                continue
            goal = lower if is_low else upper
            assert goal is not None
            steps = self._steps(basic, goal)
            if add_moves and not is_met and all(abs(s) > self._small for s in steps.values()):
                add_moves({at: coef for at, coef in self._rows[basic].items() if at in self.radii})
                steps = self._steps(basic, goal)
            if steps:
                self._pivot(basic, self._entering(basic, steps), goal)
            elif not is_met:
                return False
        return not self._unchecked

    def _steps(self, basic: int, goal: Rational) -> Terms:
        """For each variable that has room, the step that would take the basic one to its goal."""
        change = goal - self.values[basic]
        return {
            at: change / coef
            for at, coef in self._rows[basic].items()
            if at not in self.radii and self.values[at] != self._bounds[at][change / coef > 0]
        }

    def _entering(self, basic: int, steps: Terms) -> int:
        """One with room on both sides, or else for its step, or else the first, by Bland's rule."""
        longest = max(self._small, SHORTER * min(map(abs, steps.values())))
        short = [at for at, step in steps.items() if abs(step) <= longest]
        short.sort(key=lambda at: (self._bounds[at] != FREE, len(self._rows_using[at])))
        roomy = (at for at in short if self._fits(at, basic, longest, -longest))
        fitting = (at for at in short if self._fits(at, basic, steps[at]))
        return next(chain(roomy, fitting), min(short))

    def _fits(self, at: int, leaving: int, *steps: Rational) -> bool:
        """Whether none of these steps breaks a bound. Each equality is mended in its turn."""
        for variable in chain([at], self._rows_using[at] - {leaving}):
            self._budget -= 1
            (lower, upper), value = self._bounds[variable], self.values[variable]
            for size in steps if lower != upper else ():
                change = size if variable == at else size * self._rows[variable][at]
                end = upper if change > 0 else lower
                if end is not None and (value + change - end) * change > 0:
                    return False
        return True

    def _pivot(self, basic: int, entering: int, goal: Rational) -> None:
        terms = self._rows.pop(basic)
        for at in terms:
            self._rows_using[at].discard(basic)
        pivot = terms.pop(entering)
        step = (goal - self.values[basic]) / pivot
        self.values[basic] = goal
        self.values[entering] += step
        if self._bounds[basic] != EQUAL_TO_ZERO:  # An equality's own variable is 0 for good.
            terms[basic] = -ONE
        self._rows[entering] = {}
        self._add_to(entering, terms, -1 / pivot)
        for other in self._rows_using.pop(entering):
            coef = self._rows[other].pop(entering)
            self.values[other] += coef * step
            self._add_to(other, self._rows[entering], coef)

    def _add_to(self, basic: int, terms: Mapping[int, Rational], factor: Rational) -> None:
        row = self._rows[basic]
        self._budget -= len(terms) * (1 + factor.height_bits() / BITS)
        for at, coef in terms.items():
            row[at] = row.get(at, ZERO) + factor * coef
            self._rows_using[at].add(basic)
            if not row[at]:
                del row[at]
                self._rows_using[at].discard(basic)
        heapq.heappush(self._unchecked, basic)
