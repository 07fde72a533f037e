"""Which solves may run side by side on threads."""

from collections.abc import Mapping
from typing import Any

from svmqp import losses, svms
from svmqp.kernels.tiles import MOST_STORED_BYTES

# Neither CVXPY nor a user's code is known to be safe on threads. These nouns need none.
STATED = (
    svms.SoftMargin,
    svms.NuMargin,
    svms.Regression,
    svms.NuRegression,
    svms.Quantile,
    svms.OneClass,
)
# Smaller solves hold Python's lock for too much of their time: those on a kernel by their rows,
# and those on features by the multiply-adds in a pass over them.
FEWEST_ROWS, LEAST_PASS, MOST_THREADS = 300, 2e5, 16


def is_for_engine(options: Mapping[str, Any]) -> bool:
    """Whether these options of `solve` send a problem that states its dual to the engine."""
    is_named = str(options.get("solver", "auto")).lower() in ("auto", "engine")
    return is_named and not (options.get("form") or options.get("solver_options"))


def threads_for(problem: svms.Problem, options: Mapping[str, Any]) -> int:
    """How many solves like this problem's gain from running at once, and fit in memory."""
    loss, penalty, gram = problem.setting("loss"), problem.setting("penalty"), problem.gram
    is_own = (loss is None or type(loss).__module__ == losses.__name__) and not callable(penalty)
    if problem.change or problem.kind not in STATED or not (is_own and gram.kernel.is_formula):
        return 1
    if not is_for_engine(options):
        return 1
    rows = int(problem.sizes.max()) if isinstance(problem, svms.ManyClasses) else problem.n_samples
    if (features := gram.feature_tiles) is not None:
        return MOST_THREADS if rows * features.value_cost > LEAST_PASS else 1
    return 1 if rows < FEWEST_ROWS else min(2 * MOST_STORED_BYTES // (8 * rows**2), MOST_THREADS)
