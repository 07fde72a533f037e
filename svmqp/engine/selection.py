"""The variables still in play during decomposition, and the choice of a working set among them."""

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.engine.iterate import Iterate
from svmqp.numerics.compiling import reordered

# The direction of each row of gates.
DIRECTIONS = np.array([1.0, -1.0, 1.0, -1.0])


class Active:
    """Some variables with a packed copy of their pulls, so that a round reads them in order.

    gates[2g] is 0 where a member of group g can rise, gates[2g + 1] where it can fall, else −∞.
    """

    def __init__(self, state: Iterate, variables: Indices) -> None:
        self.state, self.variables = state, variables
        self.watch, self.pull = state.watch(variables), state.pull[variables]
        self.gates = np.full((2 * len(state.offsets), len(variables)), -np.inf)
        self._set_gates(np.arange(len(variables)))

    def keenest(self, kept: Indices, count: int) -> tuple[Indices, Matrix]:
        """The places `kept`, then about `count` more; and each group's extreme pulls.

        The keenest of all crowd into one region, where a few would do the work of all. So the
        variables are dealt into hands, and each hand gives its keenest to rise and to fall.
        The extremes are the highest pull that can rise and the lowest that can fall: a pair can
        improve the objective exactly when the first is above the second.
        """
        shape = (len(self.gates), max(count // len(self.gates), 1))
        keys, places, held = np.full(shape, -np.inf), np.full(shape, -1), self.gates[:, kept]
        directions = DIRECTIONS[: len(self.gates)]
        extremes = (held + directions[:, None] * self.pull[kept]).max(axis=1, initial=-np.inf)
        self.gates[:, kept] = -np.inf
        _best_of_each_hand(self.pull, self.gates, directions, keys, places)
        self.gates[:, kept] = held
        extremes = np.maximum(extremes, keys.max(axis=1)) * directions
        # A free variable can win both ways, but only in its own hand.
        places[1::2][places[1::2] == places[::2]] = -1
        fresh = places.T.ravel()
        return np.concatenate([kept, fresh[fresh >= 0]]), extremes.reshape(-1, 2)

    def settled(self, extremes: Matrix) -> Mask:
        """Those at a bound that no variable could now pair with."""
        useful = np.zeros(len(self.pull), bool)
        for group, (top, bottom) in enumerate(extremes):
            useful |= self.pull + self.gates[2 * group] >= bottom
            useful |= self.pull - self.gates[2 * group + 1] <= top
        return ~useful

    def move(self, places: Indices, beta: Vector, dtype: type) -> None:
        state, variables = self.state, self.variables[places]
        change = beta - state.beta[variables]
        state.beta[variables] = beta
        self.pull -= state.image(self.watch, variables, change, dtype)
        self.pull[places] -= state.qp.ridge[variables] * change
        self._set_gates(places)

    def publish(self) -> None:
        self.state.pull[self.variables] = self.pull

    def _set_gates(self, places: Indices) -> None:
        qp, variables = self.state.qp, self.variables[places]
        beta, rows = self.state.beta[variables], 2 * qp.group[variables]
        self.gates[rows, places] = np.where(beta < qp.upper[variables], 0.0, -np.inf)
        self.gates[rows + 1, places] = np.where(beta > qp.lower[variables], 0.0, -np.inf)


@reordered
def _best_of_each_hand(
    pull: Vector, gates: Matrix, directions: Vector, keys: Matrix, places: Indices
) -> None:
    hands = keys.shape[1]
    for row in range(len(directions)):
        direction = directions[row]
        for deal in range((len(pull) + hands - 1) // hands):
            first = np.uint64(deal * hands)
            for hand in range(min(hands, len(pull) - deal * hands)):
                place = first + np.uint64(hand)
                key, best = direction * pull[place] + gates[row, place], keys[row, hand]
                places[row, hand] = np.int64(place) if key > best else places[row, hand]
                keys[row, hand] = key if key > best else best
