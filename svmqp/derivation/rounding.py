"""Choosing the floats of a derived problem's model together, so that their errors cancel.

The engine chooses a float for each functional. A model has one for each point, and to sum those
rounds them again. With the multipliers held, the gap is what each row's room costs at its
multiplier, plus squares of the moves. So each tight row's room is brought into a narrow interval.
"""

import numpy as np

from svmqp.arrays import TINY, Indices, Matrix, Vector
from svmqp.certificate import Scores, with_precise_rows
from svmqp.certificate.scores import score_rows
from svmqp.derivation.dual import Point, place_scores
from svmqp.derivation.program import Function, Program
from svmqp.derivation.slacks import room_in_rows, with_least_slacks
from svmqp.numerics.lattice import most_unknowns, nearest_floats
from svmqp.numerics.rows import dense

# The lattice's conditions are dense, and are made for up to this many points and rows.
MOST_POINTS = 2000
# The share of the tolerance for the rows' room, and again for the moves.
SHARE = 0.4
# A row is watched if its room is within this share of its terms, and is aimed within it.
TIGHT = 1e-6


def best_rounding(program: Program, point: Point, tol: float) -> Point | None:
    """The point scored in double-double; and if that leaves a gap, with other floats for its model.

    None where the problem is large, and more than rounding keeps the gap open.
    """
    prices, size = np.abs(point.multipliers), abs(program.value(point.x))
    points = max((function.gram.size for function in program.functions), default=0)
    cost_of_room = float(prices @ np.abs(room_in_rows(program, point)))
    if points > MOST_POINTS and not cost_of_room <= TIGHT * size:
        return None
    point = _with_models(program, point, [_model(scores) for scores in point.scores])
    count = sum(np.count_nonzero(_model(scores)) for scores in point.scores)
    if not (size and 0 < count <= most_unknowns(cost_of_room / size) and points <= MOST_POINTS):
        return point
    return _on_the_lattice(program, point, tol) or point


def _on_the_lattice(program: Program, point: Point, tol: float) -> Point | None:
    room, prices = room_in_rows(program, point), np.abs(point.multipliers)
    sizes = abs(program.M) @ np.abs(point.x) + np.abs(program.h)
    sizes, budget = sizes + sizes.mean(), SHARE * tol * abs(program.value(point.x))
    is_met = prices @ np.abs(room) <= budget and (room >= -SHARE * tol * sizes).all()
    rows = _watched(program, np.flatnonzero((prices > 0) | (room <= TIGHT * sizes)))
    if is_met or not 0 < len(rows) <= MOST_POINTS:
        return None

    M, parts = program.M[rows], [np.flatnonzero(_model(scores)) for scores in point.scores]
    others = np.setdiff1d(M.indices, np.flatnonzero(program.is_functional))
    each = list(zip(program.functions, point.scores, parts, strict=True))
    x = np.concatenate([*(_model(scores)[part] for _, scores, part in each), point.x[others]])
    slopes, squares = zip(*(_effects(program, M, *own) for own in each), strict=True)
    with np.errstate(divide="ignore", over="ignore"):
        widths = np.minimum(budget / len(rows) / prices[rows], TIGHT * sizes[rows]) / 2
        reach = np.sqrt(budget / np.concatenate([*squares, program.squares[others]])) / len(x)
    is_equality = program.is_equality[rows]
    widths[is_equality] = np.minimum(widths, SHARE * tol * sizes[rows])[is_equality]
    misses = room[rows] - np.maximum(widths, (room * (prices == 0))[rows]) * ~is_equality
    moved = nearest_floats(
        x, np.hstack([*slopes, dense(M[:, others])]), misses, widths + TINY, reach
    )
    if moved is None:
        return None
    *entries, rest = np.split(moved, np.cumsum([len(part) for part in parts]))
    models, x = [_model(scores).copy() for scores in point.scores], point.x.copy()
    for model, part, own in zip(models, parts, entries, strict=True):
        model[part] = own
    x[others] = rest
    return _with_models(program, point._replace(x=x), models)


def _model(scores: Scores) -> Vector:
    model = scores.expansion if scores.w is None else scores.w
    assert model is not None
    return model


def _watched(program: Program, tight: Indices) -> Indices:
    """Those without a slack of their own, which would follow whatever the model does."""
    uses = program.M[tight] != 0
    is_own = (uses.sum(axis=0) == 1) & (program.costs != 0) & (program.squares == 0)
    return np.asarray(tight[~(uses @ (is_own & ~program.is_functional & ~program.is_intercept))])


def _effects(
    program: Program, M: Matrix, function: Function, scores: Scores, part: Indices
) -> tuple[Matrix, Vector]:
    """What a unit of each of these entries of a model adds to the rows, and its square's cost."""
    gram, square = function.gram, program.squares[function.weights[0]]
    if scores.w is None:
        values = gram.tiles.block(np.arange(gram.size), part)
        return M[:, function.values] @ values, square * gram.lengths[part] ** 2
    assert gram.feature_tiles is not None
    slopes = M[:, function.values] @ dense(gram.feature_tiles.features[:, part])
    if gram.features is not None:
        slopes += dense(M[:, function.weights[part]])
    return slopes, np.full(len(part), square)


def _with_models(program: Program, point: Point, models: list[Vector]) -> Point:
    x, every = point.x.copy(), []
    for function, old, model in zip(program.functions, point.scores, models, strict=True):
        scores = score_rows(function.gram, None if old.w is None else model, model)
        every.append(with_precise_rows(function.gram, scores, np.arange(len(old.high))))
    place_scores(program, every, x)
    return with_least_slacks(program, point._replace(x=x, scores=every))
