"""Questions about a CVXPY expression or constraint, answered by evaluating copies of it.

`node` is a subexpression that a builder made, such as F @ w, and is recognised by identity.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from scipy import sparse

from svmqp.arrays import Indices

# A term that only looks like a norm at one size of w, such as Huber's, is told apart at another.
PROBE_SIZES = (1e-30, 1.0, 1e30)
# A sum of fewer terms than this, or one that is repeated fewer times, costs little to write out.
LONG = 32
# Over a step this long, an affine term's constant is lost in rounding, and its slope comes exactly.
FAR = 2.0**400


def contains(term: Any, node: Any) -> bool:
    return term is node or any(contains(part, node) for part in _parts(term))


def node_ids(term: Any) -> set[int]:
    return {id(term)}.union(*map(node_ids, _parts(term)))


def moved(term: Any, nodes: dict[int, Any]) -> Any:
    """With `nodes` replaced. It gains each part that changes, so shared parts stay shared."""
    if id(term) not in nodes:
        old = _parts(term)
        new = [moved(part, nodes) for part in old]
        if all(part is own for part, own in zip(new, old, strict=True)):
            return term
        nodes[id(term)] = new if isinstance(term, list) else term.copy(new)
    return nodes[id(term)]


def with_sums_named(term: Any, definitions: dict[int, Any], nodes: dict[int, Any]) -> None:
    """Has `nodes` replace each long sum that is spread over many entries by a new variable.

    Otherwise x − mean(x) would compile to a dense matrix. `definitions` gains the equations.
    """
    for part in _parts(term):
        with_sums_named(part, definitions, nodes)
        if not isinstance(term, cp.Expression) or term.size < LONG * part.size or id(part) in nodes:
            continue
        if (
            part.args
            and part.is_affine()
            and sum(v.size for v in part.variables()) >= LONG * part.size
        ):
            name = cp.Variable(part.shape)
            definitions[id(part)], nodes[id(part)] = name == moved(part, dict(nodes)), name


def with_norms_plain(term: Any, w: Any, nodes: dict[int, Any]) -> None:
    """Has `nodes` replace each quadratic in w alone by multiples of its columns' squared norms,
    where that is all it is. CVXPY would put it in constraints, as if it read w's entries."""
    if not isinstance(term, cp.Expression) or term.size > 1 or not term.is_quadratic():
        is_own = False
    else:
        is_own = [variable.id for variable in term.variables()] == [w.id] and not term.is_affine()
    if not is_own:
        for part in _parts(term):
            with_norms_plain(part, w, nodes)
        return

    def at(first_row: Any) -> float:
        value = np.outer(np.eye(1, w.shape[0]), first_row).reshape(w.shape)
        return float(np.sum(value_at(term, {w.id: value})))

    count = w.size // w.shape[0]
    zero, mixed = at(np.zeros(count)), np.random.default_rng(0).uniform(1, 2, count)
    squares = np.array([at(unit) - zero for unit in np.eye(count)])
    if np.isclose(at(mixed), zero + squares @ mixed**2, rtol=1e-12, atol=0):
        scales = np.broadcast_to(squares.reshape(w.shape[1:]), w.shape)
        nodes[id(term)] = cp.reshape(zero + cp.sum(cp.multiply(scales, w**2)), term.shape, "F")


def value_at(expression: Any, values: dict[int, Any]) -> Any:
    """With variables and parameters at `values`, by their ids. Their own values are left alone."""
    if isinstance(expression, cp.Variable | cp.Parameter) and expression.id in values:
        return values[expression.id]
    if not expression.args or not expression.size:
        return expression.value
    return expression.numeric([value_at(part, values) for part in expression.args])


def affine_parts(term: Any, node: Any) -> Iterator[Any]:
    """The largest affine subexpressions that contain `node`."""
    if isinstance(term, cp.Expression) and term.is_affine():
        yield from [term] if contains(term, node) else []
    else:
        for part in _parts(term):
            yield from affine_parts(part, node)


def is_equality(constraint: Any) -> bool:
    return isinstance(constraint, Equality | cp.Zero)


def priced_side(constraint: Any) -> Any:
    """The e for which the Lagrangian gains multiplier · e. None for a cone, which has several."""
    if isinstance(constraint, cp.NonNeg):
        return -constraint.expr
    is_plain = isinstance(constraint, Equality | Inequality | cp.Zero | cp.NonPos)
    return constraint.expr if is_plain else None


def jacobian(expression: Any, node: Any) -> Any:
    """The slopes in `node` at the variables' values, with a sparse row for each entry.

    They are NaN where CVXPY has no gradient. At a kink they are one of the subgradients.
    """
    if (diagonal := _entrywise_slopes(expression, node)) is not None:
        return sparse.diags_array(diagonal, format="csr")
    stand_in = cp.Variable(node.shape, value=node.value)
    try:
        copy = _substituted(expression, {id(node): stand_in}, lambda leaf: leaf.value)
        slopes = moved(copy, _tangents_of_forms(copy)).grad[stand_in]
    except (NotImplementedError, TypeError, ValueError):
        slopes = None
    if slopes is None:
        slopes = np.full((node.size, expression.size), np.nan)
    return sparse.csr_array(slopes.T if sparse.issparse(slopes) else np.atleast_2d(slopes).T)


def _tangents_of_forms(term: Any) -> dict[int, Any]:
    """The tangent of each xᵀPx, by its id. CVXPY's own gradient fails on a sparse P."""
    if isinstance(term, cp.QuadForm):
        x, P = term.args
        return {id(term): cp.sum(cp.multiply(P.value @ x.value, 2 * x - x.value))}
    return {key: own for part in _parts(term) for key, own in _tangents_of_forms(part).items()}


def _entrywise_slopes(expression: Any, node: Any) -> Any:
    """Where each entry is affine in its own entry of `node` alone, three values give the slopes,
    in a tenth of the time that CVXPY's gradient takes."""
    if node.ndim != 1 or expression.shape != node.shape or not expression.is_affine():
        return None

    def at(values: Any) -> Any:
        return _substituted(expression, {id(node): cp.Constant(values)}, lambda v: v.value).value

    probe, origin = np.random.default_rng(0).uniform(1, 2, node.size), at(np.zeros(node.size))
    slopes, probed = ((at(FAR * step) - origin) / FAR for step in (np.ones(node.size), probe))
    is_entrywise = slopes.all() and np.allclose(probed, slopes * probe, rtol=1e-13, atol=0)
    return slopes if is_entrywise else None


def depends_on(term: Any, node: Any, entries: Indices) -> bool:
    """Whether these rows of `node` reach the term, for some value of its parameters."""
    raised = np.zeros(node.shape)
    raised[entries] = np.random.default_rng(1).uniform(1, 2, raised[entries].shape)
    return any(
        not np.array_equal(_probed(part, node, 0 * raised), _probed(part, node, raised))
        for part in affine_parts(term, node)
    )


def reads_entries(term: Any, w: Any, scores: Sequence[Any]) -> bool:
    """Whether rotating w could change the term, with the subexpressions `scores` held."""

    def carries_w(part: Any) -> bool:
        """Whether w reaches this part's value without passing through a function of ‖w‖."""
        if part is w or any(part is node for node in scores):
            return part is w
        carriers = [inner for inner in _parts(part) if carries_w(inner)]
        if isinstance(part, cp.SOC) and carriers:
            return carries_w(part.args[0]) or carries_w(cp.norm(part.args[1], 2, part.axis))
        if not isinstance(part, cp.Expression) or part.size > 1:
            return bool(carriers)
        if any(inner is not w and inner.size == 1 for inner in carriers):
            return True
        return bool(carriers) and not _is_function_of_norm(part, w, scores)

    return carries_w(term)


def _is_function_of_norm(scalar: Any, w: Any, scores: Sequence[Any]) -> bool:
    """With several outputs, w's columns turn together, and their inner products count too."""
    spread = np.random.default_rng(1).normal(size=w.shape).reshape(w.shape[0], -1)
    spread /= np.linalg.norm(spread)
    upright = np.zeros_like(spread)
    upright[: spread.shape[1]] = np.linalg.qr(spread, mode="r")
    directions = [unit.reshape(w.shape) for unit in (spread, -spread, upright)]
    for size in PROBE_SIZES:
        values = np.array([_probed(scalar, w, size * unit, *scores) for unit in directions])
        if not np.allclose(values, values[0], rtol=1e-9, atol=0):
            return False
    return True


def _probed(expression: Any, node: Any, value: Any, *held: Any) -> Any:
    """Its value with `node` at `value`, and all else at arbitrary values that never vary."""
    random = np.random.default_rng(0)

    def arbitrary(leaf: Any) -> Any:
        return random.uniform(1, 2, leaf.shape)

    nodes = {id(other): cp.Constant(arbitrary(other)) for other in held}
    with np.errstate(all="ignore"):
        return _substituted(expression, nodes | {id(node): cp.Constant(value)}, arbitrary).value


def _substituted(expression: Any, nodes: dict[int, Any], value_of: Callable[[Any], Any]) -> Any:
    """A copy with `nodes` replaced, and with a constant for each other variable or parameter."""
    leaves = (*expression.variables(), *expression.parameters())
    constants = {id(leaf): cp.Constant(value_of(leaf)) for leaf in leaves if id(leaf) not in nodes}
    return moved(expression, constants | nodes)


def _parts(term: Any) -> list[Any]:
    """A problem nested in a term holds its constraints as a list."""
    return term if isinstance(term, list) else list(term.args)
