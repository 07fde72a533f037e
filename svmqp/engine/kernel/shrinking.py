"""Decomposition's state: the variables still in play, and the choice of a working set from them."""

import time
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.engine.iterate import Iterate
from svmqp.engine.optimality import estimated_gap, group_extremes
from svmqp.engine.working import FEW_GROUPS
from svmqp.numerics.linking import linked

# The direction of each row of gates.
DIRECTIONS = np.tile([1.0, -1.0], FEW_GROUPS)
# Up to this many heavy variables are in every working set.
MOST_PINNED = 64
# Among short groups, a variable stays in play within this share of the worst violation.
REACH = 0.5
# A certificate's pass over fewer kernel values than this is too short to plan for.
LONG_PASS = 1e9
# In the time of a float32 value: a float64 one, and the rest of a row's share in the answer.
DOUBLE_COST, ROW_COST = 3.0, 3000


class Shrinking:
    """β, with the `gradient` of only the `variables` in play, packed so as to be read in order.

    gates[2g] is 0 where a member of group g can rise, gates[2g + 1] where it can fall, else −∞.
    """

    def __init__(self, state: Iterate, dtype: Any) -> None:
        self.problem, self.qp, self.dtype = state.problem, state.qp, dtype
        self.beta, self.offsets = state.beta.copy(), state.offsets
        self.multipliers = state.multipliers.copy()
        #: Each batch of variables that was left out, with the β at which that was.
        self.shrunk: list[tuple[Indices, Vector]] = []
        self._last_gradient = state.gradient.copy()
        self._values, self._seconds = 0, 0.0
        self._play(self.problem.every)

    def working_set(self, kept: Indices, count: int) -> tuple[Indices, Matrix]:
        """The places `kept`, then about `count` more; and each group's extreme gradients.

        The worst violators crowd into one region, where a few would do the work of all. So the
        variables go into buckets by turns, and each bucket gives its worst in each direction.
        The extremes are the highest gradient that can rise and the lowest that can fall: a pair
        can improve the objective exactly when the first is above the second.
        """
        shape = (len(self.gates), max(count // (2 * self._large_groups), 1))
        keys, places, held = np.full(shape, -np.inf), np.full(shape, -1), self.gates[:, kept]
        directions = DIRECTIONS[: len(self.gates)]
        extremes = (held + directions[:, None] * self.gradient[kept]).max(axis=1, initial=-np.inf)
        self.gates[:, kept] = -np.inf
        worst_of_each_bucket(self.gradient, self.gates, directions, keys, places)
        self.gates[:, kept] = held
        extremes = np.maximum(extremes, keys.max(axis=1)) * directions
        # A free variable can win both ways, but only in its own bucket.
        places[1::2][places[1::2] == places[::2]] = -1
        fresh = places.T.ravel()
        return np.concatenate([kept, fresh[fresh >= 0]]), extremes.reshape(-1, 2)

    def idle(self, extremes: Matrix) -> Mask:
        """Those at a bound that no variable could now pair with."""
        useful = np.zeros(len(self.gradient), bool)
        for group, (top, bottom) in enumerate(extremes):
            useful |= self.gradient + self.gates[2 * group] >= bottom
            useful |= self.gradient - self.gates[2 * group + 1] <= top
        return ~useful

    def move(self, places: Indices, beta: Vector) -> None:
        variables = self.variables[places]
        change = beta - self.beta[variables]
        self.beta[variables] = beta
        started = time.perf_counter()
        self.gradient -= self.problem.product(self._subset, variables, change, self.dtype)
        self._seconds += time.perf_counter() - started
        self._values += len(self._subset.rows) * int(np.count_nonzero(change))
        self.gradient[places] -= self.qp.ridge[variables] * change
        self._set_gates(places)
        if coupling := self.problem.coupling:
            self.shift_multipliers(-coupling.penalties * coupling.image(variables, change))

    def seconds_to_certify(self) -> float:
        """Rows × support vectors, at the speed of the moves so far; or 0, if that is short."""
        if self.qp.gram.size * self.qp.size < LONG_PASS or self.qp.gram.feature_tiles:
            return 0.0
        values = self.qp.gram.size * int(np.count_nonzero(self.beta))
        if values < LONG_PASS or self.problem.whole.is_general:
            return 0.0
        slowdown = DOUBLE_COST if self.dtype == np.float32 else 1.0
        work = values * slowdown + ROW_COST * self.qp.size
        return float(work * self._seconds / max(self._values, 1))

    def shift_multipliers(self, change: Vector) -> None:
        """This reaches the variables that were left out too."""
        assert self.problem.coupling
        shift = self.problem.coupling.E @ change
        self.multipliers += change
        self._last_gradient += shift
        self.gradient += shift[self.variables]

    def objective(self) -> float:
        gradient = self.rough_gradient()
        return self.problem.objective(self.beta, gradient, self.offsets, self.multipliers)

    def shrink(self, idle: Mask) -> None:
        self.rough_gradient()
        self.shrunk.append((self.variables[idle], self.beta.copy()))
        self._play(self.variables[~idle])

    def unshrink(self) -> None:
        self.whole_gradient()
        self._play(self.problem.every)

    def rough_gradient(self) -> Vector:
        """Every variable's gradient; for those that were left out, as it was then."""
        self._last_gradient[self.variables] = self.gradient
        return self._last_gradient

    def whole_gradient(self) -> Vector:
        """Every variable's gradient, brought up to date."""
        problem, gradient = self.problem, self.rough_gradient()
        while self.shrunk:
            variables, beta = self.shrunk.pop()
            subset, change = problem.subset(variables), self.beta - beta
            gradient[variables] -= problem.product(subset, problem.every, change, self.dtype)
        return gradient

    def estimate_gap(self) -> float:
        return estimated_gap(self.qp, self.beta, self.rough_gradient(), self.offsets)

    def _play(self, variables: Indices) -> None:
        self.variables, self._subset = variables, self.problem.subset(variables)
        self.gradient = self._last_gradient[variables]
        self.groups = self.qp.group[variables]
        sizes = np.bincount(self.groups)
        self._large_groups = int(np.count_nonzero(8 * sizes >= sizes.max()))
        #: The places of a few variables that move every gradient, and are in every working set.
        heavy = self.problem.heavy
        self.pinned = np.searchsorted(variables, heavy[: len(heavy) * (len(heavy) <= MOST_PINNED)])
        rows = 2 if self.problem.has_many_groups else 2 * len(self.offsets)
        self.gates = np.full((rows, len(variables)), -np.inf)
        self._set_gates(np.arange(len(variables)))

    def _set_gates(self, places: Indices) -> None:
        qp, variables = self.qp, self.variables[places]
        beta, rows = self.beta[variables], 2 * qp.group[variables] % len(self.gates)
        self.gates[rows, places] = np.where(beta < qp.upper[variables], 0.0, -np.inf)
        self.gates[rows + 1, places] = np.where(beta > qp.lower[variables], 0.0, -np.inf)


class ShortGroups(Shrinking):
    """For many groups, which share one pair of gates."""

    def working_set(self, kept: Indices, count: int) -> tuple[Indices, Matrix]:
        """The worst violator of each bucket, with the extremes of its group as partners."""
        extremes, partners = group_extremes(
            self.groups, len(self.offsets), self.gradient, *(self.gates == 0)
        )
        violations, gate = self._violations(extremes), np.zeros((1, len(self.groups)))
        gate[0, kept] = -np.inf
        keys, worst = np.zeros((1, count // 2)), np.full((1, count // 2), -1)
        worst_of_each_bucket(violations, gate, DIRECTIONS[:1], keys, worst)
        places = np.concatenate([kept, worst[worst >= 0]])
        places = np.column_stack([places, partners[self.groups[places]]]).ravel()
        places = places[np.sort(np.unique(places, return_index=True)[1])]
        return places[places >= 0], extremes

    def idle(self, extremes: Matrix) -> Mask:
        """A short group's own violation is no guide to how far its gradients may yet move."""
        violations = self._violations(extremes)
        useful = violations >= -REACH * violations.max()
        has_pair = np.bincount(self.groups[useful], minlength=len(extremes)) > 1
        return np.asarray(~(useful & has_pair[self.groups]))

    def _violations(self, extremes: Matrix) -> Vector:
        tops, bottoms = (ends[self.groups] for ends in extremes.T)
        rising, falling = self.gradient + self.gates[0], self.gates[1] - self.gradient
        return np.asarray(np.maximum(rising - bottoms, falling + tops))


@linked
def worst_of_each_bucket(
    gradient: Vector, gates: Matrix, directions: Vector, keys: Matrix, places: Indices
) -> None:
    buckets = keys.shape[1]
    for row in range(len(directions)):
        direction = directions[row]
        for turn in range((len(gradient) + buckets - 1) // buckets):
            first = np.uint64(turn * buckets)
            for bucket in range(min(buckets, len(gradient) - turn * buckets)):
                place = first + np.uint64(bucket)
                key, best = direction * gradient[place] + gates[row, place], keys[row, bucket]
                places[row, bucket] = np.int64(place) if key > best else places[row, bucket]
                keys[row, bucket] = key if key > best else best
