"""Who takes part. Peers keep their default tolerances."""

from functools import partial
from importlib.util import find_spec

import cvxpy

from benchmarks.speed import by_hand, jobs
from benchmarks.speed.cases import OURS, Contender, Machine

SKLEARN, CVXPY, LIBLINEAR = "scikit-learn", "CVXPY", "LinearSVC"
BACKENDS = [
    name
    for name in ("PIQP", "CLARABEL", "ECOS", "OSQP", "SCS")
    if name in cvxpy.installed_solvers()
]

SOLVE = Contender("solve", OURS, jobs.solve)
ESTIMATOR = Contender("estimator", OURS, partial(jobs.fit, "svmqp"))
SVC = Contender("SVC", "SVC", partial(jobs.fit, "sklearn.svm"))
LINEAR_SVC = Contender(LIBLINEAR, LIBLINEAR, jobs.fit_liblinear)
TUNING = (
    Contender("tune", OURS, jobs.tune),
    Contender("GridSearchCV", "GridSearchCV", jobs.grid_search),
)
COMMANDS = (
    Contender("svmqp fit", OURS, jobs.fit_command, minds_layout=False),
    Contender("SVC script", "SVC script", jobs.svc_script, minds_layout=False),
)
FIRST_COMMAND = Contender("svmqp fit", OURS, partial(jobs.fit_command, compiled=False))
VERIFYING = (
    Contender("verify", OURS, jobs.verify, minds_layout=False),
    Contender("solve", "solve", jobs.solve, minds_layout=False),
)


def fitters(machine: Machine) -> tuple[Contender, ...]:
    return tuple(
        Contender(name, SKLEARN, partial(jobs.fit, library))
        for name, library in libraries(machine).items()
    )


def predictors(machine: Machine, rows: int | None) -> tuple[Contender, ...]:
    return tuple(
        Contender(name, OURS if name == OURS else SKLEARN, partial(jobs.predict, library, rows))
        for name, library in {OURS: "svmqp", **libraries(machine)}.items()
    )


def builder(form: str, backend: str) -> Contender:
    prepare = partial(jobs.build_and_recover, form, backend)
    return Contender("builder", OURS, prepare, minds_layout=False)


def hand_written(form: str, *backends: str, tuned: bool = True) -> tuple[Contender, ...]:
    """CVXPY makes every matrix sparse, so dense rows could only cost it a conversion."""
    options = [{"solver": backend} for backend in backends]
    if tuned and form == "dual" and "PIQP" in backends:
        options.insert(0, {"solver": "PIQP", "backend": "dense"})
    return tuple(
        Contender(
            option["solver"],
            CVXPY,
            partial(getattr(by_hand, form), option),
            "dense factors" if "backend" in option else "",
            minds_layout=False,
        )
        for option in options
    )


def libraries(machine: Machine) -> dict[str, str]:
    has_intelex = find_spec("sklearnex") and machine.estimator not in ("OneClassSVM", "LinearSVC")
    return ({"intelex": "sklearnex.svm"} if has_intelex else {}) | {SKLEARN: "sklearn.svm"}
