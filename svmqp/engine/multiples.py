"""The multiples of a start that was found for another C."""

from svmqp.arrays import EPSILON, Vector
from svmqp.numerics.linking import linked
from svmqp.qp import Terms

# A β that fills its box to within this share was found for this very C.
SAME_BOX = 0.01


@linked
def fullest(qp: Terms, beta: Vector) -> float:
    """The largest share of the way from 0 to its bound that any variable has gone."""
    most = 0.0
    for v in range(len(beta)):
        bound = qp.upper[v] if beta[v] > 0 else qp.lower[v]
        most = max(most, beta[v] / bound) if bound else most
    return most


@linked
def take_best_multiple(qp: Terms, beta: Vector, gradient: Vector) -> float:
    """Scale β within its box, and its gradient with it. The factor is 0 if β is worse than 0."""
    linear = quadratic = 0.0
    for v in range(len(beta)):
        linear += beta[v] * qp.target[v]
        quadratic += beta[v] * (qp.target[v] - gradient[v])
    best = min(linear / quadratic, 1 / max(fullest(qp, beta), 1e-6)) if quadratic > 0 else 1.0
    factor = (best if best > 1 + SAME_BOX else 1.0) if 2 * linear > quadratic else 0.0
    for v in range(len(beta) * (factor != 1)):
        gradient[v] = qp.target[v] + (factor and factor * (gradient[v] - qp.target[v]))
        bound, scaled = qp.upper[v] if beta[v] > 0 else qp.lower[v], factor * beta[v]
        # One that is scaled to its bound must land there, whatever the rounding.
        beta[v] = bound if abs(scaled) >= (1 - 4 * EPSILON) * abs(bound) else scaled
    return factor
