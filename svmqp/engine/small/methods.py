"""Which compiled methods suit the problems of a stack, by what each would cost."""

from svmqp.engine.linear.scales import suits_coordinates, usual_width
from svmqp.engine.newton.design import COMPILED_CALL_COST
from svmqp.kernels.features import FeatureTiles
from svmqp.qp import DualQP

Route = tuple[str, ...]
Methods = tuple[Route, ...]
SMO: Route = ("SMO", "active set")
SWEEPS, NEWTON = ("coordinate descent",), ("augmented Lagrangian",)

# For each row that a kernel's problem may have, the linear methods take this many values in one
# that is alone, and in one among many.
VALUES_ALONE, VALUES_AMONG_MANY = 250, 1500
# With explicit features SMO is slow past about this many rows, and so many more for each feature.
FEW_ROWS, ROWS_PER_FEATURE, MOST_WITH_FEATURES, FEW_WITH_RIDGE = 250, 6, 700, 100
# It beats the linear methods on up to this many rows if they are about as few as the features; and
# under the hinge wherever C‖x‖² is no more than this.
FEW_INDEPENDENT, SOFT = 250, 40.0


def most_with_features(
    qp: DualQP, features: FeatureTiles, most: int, many: bool, is_cold: bool
) -> int:
    """The most rows that a stack takes, where it would take `most` on a kernel."""
    if is_cold and _takes_linear_methods(qp, features):
        rows = int(most * (VALUES_AMONG_MANY if many else VALUES_ALONE) / (features.row_size + 8))
        if not (features.rows.full and rows < features.width):
            return rows
    elif qp.ridge.all():  # Most rows may be free, which costs Newton's method nothing.
        most = min(most, max(FEW_WITH_RIDGE, ROWS_PER_FEATURE * features.width))
    return min(_most_for_smo(features) * (1 + many), most)


def methods_for(qp: DualQP, size: int, is_cold: bool) -> Methods:
    """Those to try in turn, on problems of about so many rows."""
    features = qp.gram.feature_tiles
    if features is None or not (is_cold and _takes_linear_methods(qp, features)):
        return (SMO,)
    features, has_ridge = features.in_use[0] or features, bool(qp.ridge.all())
    if _suits_smo(qp, features, size, has_ridge):
        return (SMO,)
    if suits_coordinates(features, size, has_ridge, COMPILED_CALL_COST):
        return SWEEPS, NEWTON
    return (NEWTON,)


def _suits_smo(qp: DualQP, features: FeatureTiles, size: int, has_ridge: bool) -> bool:
    if features.rows.full and size < features.width:
        return size <= 2 * MOST_WITH_FEATURES
    if size <= min(2 * features.width, FEW_INDEPENDENT):
        return features.is_scaled
    if has_ridge or size > _most_for_smo(features) or size < features.width:
        return False
    return bool(usual_width(qp) * features.squared_norms.mean() <= SOFT)


def _most_for_smo(features: FeatureTiles) -> int:
    return int(min(FEW_ROWS + ROWS_PER_FEATURE * features.value_cost, MOST_WITH_FEATURES))


def _takes_linear_methods(qp: DualQP, features: FeatureTiles) -> bool:
    """They start from β = 0, and read the rows, which a subclass may not have formed."""
    return type(features) is FeatureTiles and bool(features.width) and not qp.sums.any()
