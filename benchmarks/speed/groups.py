"""Every case, and its target."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.speed import contenders as who
from benchmarks.speed.cases import Case, Contender, Machine
from benchmarks.speed.contenders import BACKENDS, CVXPY, ESTIMATOR, LIBLINEAR, SKLEARN, SOLVE
from benchmarks.speed.data import File, Source, Synthetic
from benchmarks.speed.targets import Growth, Limit, Speedup, Target
from svmqp.kernels import Laplacian
from svmqp.losses import HuberHinge, Pinball, SquaredHinge


class Group(NamedTuple):
    title: str
    targets: Sequence[Target]
    cases: Sequence[Case]


def standardised(name: str, rows: int | None = None) -> File:
    return File(name, "standardised", rows)


def rbf(C: float, gamma: float) -> Machine:
    return Machine(C=C, gamma=gamma)


def against_scikit_learn(source: Source, machine: Machine, ours: Contender = SOLVE) -> Case:
    note = "" if ours is SOLVE else ours.name
    return Case(source, machine, (ours, *who.fitters(machine)), note)


def against_linear_solvers(source: Source) -> Case:
    return Case(source, LINEAR, (SOLVE, who.LINEAR_SVC, *who.hand_written("primal", *BACKENDS)))


def through_backend(source: Source, machine: Machine, form: str, backend: str) -> Case:
    pair = (who.builder(form, backend), *who.hand_written(form, backend, tuned=False))
    return Case(source, machine, pair, f"{form}, {backend}")


def alone(source: Source, machine: Machine, note: str = "") -> Case:
    return Case(source, machine, (SOLVE,), note, alone=True)


LINEAR = Machine(kernel="linear", C=1)
HEART = File("heart_scale"), rbf(1, 1 / 13)
SPAMBASE = standardised("spambase.csv"), rbf(10, 0.0175)
PHONEME = standardised("phoneme.csv"), rbf(10, 1)
MAGIC = standardised("magic04.csv"), rbf(10, 0.1)
A9A = File("a9a"), rbf(1, 0.05)
W8A = File("w8a"), rbf(16, 0.03125)
SPLICE = standardised("splice"), rbf(10, 0.01)
PHONEME_2000 = standardised("phoneme.csv", 2000), rbf(10, 1)
ABALONE = standardised("abalone.csv"), Machine("SVR", C=10, gamma=0.125)
DNA = File("dna.scale"), rbf(8, 1 / 64)

RBF_CASES = [
    SPAMBASE,
    PHONEME,
    (File("banana.csv"), rbf(10, 1)),
    (File("phishing"), rbf(10, 0.5)),
    MAGIC,
    (File("ijcnn1.tr"), rbf(32, 2)),
    A9A,
    W8A,
]
LINEAR_SETS = [
    File("svmguide1"),
    standardised("spambase.csv"),
    standardised("magic04.csv"),
    File("ijcnn1.tr"),
    File("a9a"),
    File("w8a"),
    standardised("leukemia.csv"),
]
DENSE_SETS: list[Source] = [
    standardised("phoneme.csv"),
    File("magic04.csv"),
    File("letter.scale", split=13),
    File("cpusmall.csv", split=89),
    Synthetic(10_000, 30),
]
BUILT = [
    (File("heart_scale"), LINEAR, "primal"),
    (standardised("phoneme.csv", 2000), LINEAR, "primal"),
    (standardised("splice", 400), rbf(10, 0.01), "dual"),
]
TASKS = [
    (File("letter.scale"), rbf(16, 1)),
    ABALONE,
    (standardised("cpusmall.csv"), Machine("SVR", C=10, gamma=1 / 12)),
    (standardised("phoneme.csv"), Machine("NuSVC", nu=0.3, gamma=1)),
    (standardised("magic04.csv"), Machine("OneClassSVM", nu=0.1, gamma=0.1)),
]
PREDICTED = [SPAMBASE, PHONEME, ABALONE, (File("segment.scale"), rbf(16, 1))]
SMALL = [
    (File("sonar_scale"), rbf(10, 0.1)),
    HEART,
    (standardised("breast-cancer"), rbf(1, 0.1)),
    (standardised("diabetes"), rbf(1, 0.125)),
    SPLICE,
]
WIDE = [
    (File("a1a"), Machine(kernel="poly", degree=2, gamma=0.1, coef0=1, C=1), SOLVE),
    (standardised("splice.t"), Machine(kernel="poly", degree=3, gamma=0.02, C=10), ESTIMATOR),
    (File("svmguide3"), rbf(1000, 0.125), ESTIMATOR),
    (standardised("svmguide1.t"), rbf(0.01, 0.25), SOLVE),
    (standardised("svmguide1.t"), rbf(1, 30), ESTIMATOR),
    (*DNA, ESTIMATOR),
    (File("segment.scale"), Machine(kernel="linear", C=10), ESTIMATOR),
    (File("housing_scale"), Machine("NuSVR", nu=0.5, C=100, gamma=0.1), SOLVE),
    (standardised("abalone.csv"), Machine("SVR", kernel="linear", C=1), ESTIMATOR),
    (File("a9a.t"), Machine("LinearSVC", loss="squared_hinge", C=1), ESTIMATOR),
]
# scikit-learn has none of these kernels and losses, so they are timed with no peer.
UNMATCHED = [
    (standardised("splice.t"), Machine(kernel=Laplacian(0.02), C=10)),
    (standardised("svmguide1.t"), Machine(loss=SquaredHinge(), C=10, gamma=0.5)),
    (File("a1a"), Machine(loss=HuberHinge(0.5), C=1, gamma=0.05)),
    (standardised("phoneme.csv"), Machine(loss=Pinball(0.5), kernel="linear", C=1)),
]

GROUPS = {
    "rbf": Group(
        "RBF kernel",
        [Speedup(SKLEARN, mean=8, worst=2)],
        [against_scikit_learn(*case) for case in RBF_CASES],
    ),
    "linear": Group(
        "Linear kernel",
        [Speedup(CVXPY, mean=15, worst=3), Speedup(LIBLINEAR, mean=2)],
        [against_linear_solvers(source) for source in LINEAR_SETS],
    ),
    "dense": Group(
        "Other dense linear problems",
        [Speedup(CVXPY, mean=20), Speedup(LIBLINEAR, mean=4)],
        [against_linear_solvers(source) for source in DENSE_SETS],
    ),
    "text": Group(
        "Many sparse features",
        [Speedup(LIBLINEAR, worst=1 / 5)],
        [Case(File("news20", "unit rows", split=10), LINEAR, (SOLVE, who.LINEAR_SVC))],
    ),
    "large-c": Group(
        "Large C",
        [Speedup("SVC", worst=10)],
        [
            Case(File("banana.csv"), rbf(1e4, 0.5), (SOLVE, who.SVC)),
            Case(File("svmguide1"), LINEAR, (SOLVE, who.SVC)),
        ],
    ),
    "dual": Group(
        "Against a hand-written kernel dual",
        [Speedup(CVXPY, worst=50)],
        [Case(*PHONEME_2000, (SOLVE, *who.hand_written("dual", *BACKENDS)))],
    ),
    "builders": Group(
        "Builder, backend and recover, against the same backend by hand",
        [Speedup(CVXPY, worst=1 / 1.2)],
        [through_backend(*case, backend) for case in BUILT for backend in BACKENDS],
    ),
    "factored": Group(
        "The linear dual, against a dense Q",
        [Speedup(CVXPY, worst=20)],
        [through_backend(standardised("phoneme.csv", 5000), LINEAR, "dual", "CLARABEL")],
    ),
    "tasks": Group(
        "Many classes, regression, ν and one class",
        [Speedup(SKLEARN, worst=2)],
        [against_scikit_learn(*case, ESTIMATOR) for case in TASKS],
    ),
    "predict": Group(
        "Predicting every training row",
        [Speedup(SKLEARN, worst=2)],
        [Case(source, machine, who.predictors(machine, None)) for source, machine in PREDICTED],
    ),
    "predict-one": Group(
        "Predicting one row",
        [Speedup(SKLEARN, worst=1)],
        [Case(source, machine, who.predictors(machine, 1)) for source, machine in PREDICTED],
    ),
    "tune": Group(
        "10 C × 3 γ × 5 folds, and the refit",
        [Speedup("GridSearchCV", worst=8)],
        [Case(*case, who.TUNING) for case in (SPLICE, PHONEME_2000, PHONEME)],
    ),
    "small": Group(
        "200 to 1,000 rows",
        [Speedup("SVC", worst=1 / 1.5)],
        [Case(*case, (SOLVE, who.SVC)) for case in SMALL],
    ),
    "command": Group(
        "The command line, as a whole process",
        [Speedup("SVC script", worst=1 / 1.5), Limit(1, 15, "s")],
        [
            Case(*HEART, who.COMMANDS),
            Case(*HEART, (who.FIRST_COMMAND,), "first run ever", alone=True, warm_up=False),
        ],
    ),
    "verify": Group(
        "Verifying a right answer",
        [Speedup("solve", worst=1 / 2)],
        [
            Case(*case, who.VERIFYING)
            for case in (HEART, SPAMBASE, (standardised("magic04.csv"), LINEAR), A9A)
        ],
    ),
    "wide": Group(
        "Other kernels, losses, C and γ",
        [Speedup(SKLEARN)],
        [against_scikit_learn(*case) for case in WIDE]
        + [Case(*case, (SOLVE,)) for case in UNMATCHED],
    ),
    "memory": Group(
        "Memory and growth",
        [
            *(Limit(case, 1, "GB") for case in (0, 1)),
            *(Limit(case, 4, "GB") for case in (3, 5, 6)),
            Growth(2, 3, "rows × support vectors"),
            Growth(4, 5, "rows", allowance=1.2),
        ],
        [
            alone(*A9A),
            alone(*W8A),
            alone(Synthetic(20_000, 8, bend=0.5), rbf(1, 0.125)),
            alone(Synthetic(200_000, 8, bend=0.5), rbf(1, 0.125)),
            alone(Synthetic(200_000, 50), LINEAR),
            alone(Synthetic(2_000_000, 50), LINEAR),
            alone(Synthetic(30_000, 10, bend=0.5), rbf(100, 1.5), "nearly all free"),
        ],
    ),
}
