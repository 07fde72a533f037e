"""Every case, and its target. The seeds are past those that the engine was tuned on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from benchmarks.atlas.cases import RULES, atlas_case
from benchmarks.atlas.data import Drawn
from benchmarks.speed import contenders as who
from benchmarks.speed.cases import Case, Machine
from benchmarks.speed.contenders import SKLEARN
from benchmarks.speed.data import File, Synthetic
from benchmarks.speed.groups import Group, standardised
from benchmarks.speed.results import Result
from benchmarks.speed.targets import Limit, Outcome, Speedup
from benchmarks.variants.groups import against_logistic_regression, flat
from svmqp.losses import LeastSquares

drawn = partial(Drawn, seed=5000)
PATIENT = RULES._replace(our_cap=400.0, peer_cap=170.0)


@dataclass(frozen=True)
class NoCliff:
    """From each case to the next, time grows at most twice as fast as this power of the axis."""

    values: Sequence[int]
    power: float

    def outcomes(self, results: Sequence[Result]) -> Iterator[Outcome]:
        times = [result.ours.seconds if result.ours else float("inf") for result in results]
        jump = max(
            (later / earlier) / (high / low) ** self.power
            for (low, earlier), (high, later) in pairwise(zip(self.values, times, strict=True))
        )
        measure = f"largest step in time, over the axis to the power {self.power:g}"
        yield Outcome(measure, f"{jump:.2f}×", "≤ 2×", "met" if jump <= 2 else "short")


def job(source: Any, estimator: str = "SVC", **params: Any) -> Case:
    return atlas_case(source, Machine(estimator, **params))


def sweep(title: str, power: float, values: Sequence[int], make: Any) -> Group:
    """svmqp alone."""
    cases = [replace(case, contenders=case.contenders[:1]) for case in map(make, values)]
    return Group(title, [NoCliff(values, power)], cases)


KINDS = [
    job(drawn("images", 10_000, 784), C=10),
    job(File("isolet.csv"), C=10),
    job(drawn("embeddings", 5000, 768)),
    job(drawn("embeddings", 4000, 1536, noise=0.3), "LinearSVC", C=0.1),
    job(drawn("gaussian", 4000, 300, noise=0.3), C=10),
    job(drawn("gaussian", 5000, 784, noise=0.3), C=10),
    job(standardised("magic04.csv"), C=1000, gamma=1),
    job(drawn("digits", 1797, 64, 10)),
    job(drawn("digits", 1797, 64, 10), kernel="linear"),
    job(drawn("iris", 150, 4, 3)),
    job(drawn("embeddings", 480, 128, 60), kernel="linear"),
    job(File("news20", "unit rows"), "LinearSVC"),
    job(drawn("news", 5000, 62_061, scaling="TF-IDF"), "LinearSVC", penalty="l1"),
    job(drawn("one-hot", 10_000, 992), "LinearSVC"),
    job(drawn("one-hot", 10_000, 1092), "LinearSVC"),
    job(drawn("table", 4000, 20, noise=0.1, scaling="RBF matrix"), kernel="precomputed"),
    against_logistic_regression(flat("correlated", 20_000, 16), C=1),
]
NARROW = [
    job(Drawn("table", rows, features, 2, noise, "standardised", seed), C=C)
    for seed, (rows, features, noise, C) in enumerate(
        [(4000, 6, 0.1, 10), (7000, 25, 0, 1), (12_000, 4, 0.05, 1), (18_000, 12, 0, 10),
         (30_000, 40, 0.05, 1), (45_000, 8, 0, 1)],
        5000,
    )
]  # fmt: skip
FASHION, TEN = drawn("images", 60_000, 784, 10), Machine(C=10)
FASHION_FIT = atlas_case(FASHION, TEN, rules=PATIENT)

GROUPS = {
    "kinds": Group("Jobs of other shapes", [Speedup(SKLEARN, worst=1)], KINDS),
    "narrow": Group("Other narrow RBF tables", [Speedup(SKLEARN, mean=6, worst=3)], NARROW),
    "fashion": Group(
        "All of Fashion-MNIST, against intelex",
        [Speedup(SKLEARN, worst=2.5), Limit(0, 4, "GB")],
        [
            replace(FASHION_FIT, contenders=FASHION_FIT.contenders[:2], alone=True, warm_up=True),
            Case(FASHION, TEN, who.predictors(TEN, 10_000)[:2], "predicting 10,000", rules=PATIENT),
        ],
    ),
    "million": Group(
        "A million rows",
        [Limit(0, 4, "GB")],
        [
            Case(
                Synthetic(1_000_000, 8, bend=0.5),
                Machine(C=1, gamma=0.125),
                (who.SOLVE,),
                alone=True,
                rules=PATIENT,
            )
        ],
    ),
    "rows": sweep(
        "Rows, through the end of the compiled loop",
        2,
        [500, 1000, 1500, 2000, 2400, 3000, 4000, 6000],
        lambda rows: job(drawn("table", rows, 20, noise=0.1, scaling="standardised"), C=10),
    ),
    "free": sweep(
        "Rows, nearly all of them free",
        2,
        [2000, 2600, 3300, 4200, 4900, 5500, 7000, 9000],
        lambda rows: job(drawn("gaussian", rows, 300, noise=0.3), C=10),
    ),
    "squares": sweep(
        "Rows, under least squares",
        2,
        [2000, 3000, 4000, 4800, 5500, 7000, 9000],
        lambda rows: job(drawn("gaussian", rows, 5, noise=0.3), C=1e4, loss=LeastSquares()),
    ),
    "features": sweep(
        "Features, under RBF",
        1,
        [8, 16, 32, 64, 128, 256, 512, 1024, 2048],
        lambda features: job(drawn("embeddings", 4000, features, noise=0.05)),
    ),
    "columns": sweep(
        "One-hot columns, linear",
        1,
        [250, 500, 992, 1092, 2000, 4000, 6000, 12_000],
        lambda features: job(drawn("one-hot", 10_000, features), "LinearSVC"),
    ),
    "classes": sweep(
        "Classes",
        1,
        [2, 3, 5, 10, 25, 60, 120, 200],
        lambda classes: job(drawn("table", 6000, 20, classes, 0.05, "standardised")),
    ),
}
