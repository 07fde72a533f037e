"""Plant faults in LIBSVM's runs on random problems, and count how `verify` names them.

    python -m benchmarks.diagnosis [--first 1000] [--count 50] [--faults NAME ...] [--liblinear]

Half of the runs stop at LIBSVM's default tolerance and half at 1e-8. Each answer is verified
strictly, and again with `kkt_tol=1e-3`. A fault that leaves the optimum unchanged is not counted.
`--liblinear` counts, instead, how its models are diagnosed. That needs the extra `peers`.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import svm as sklearn_svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import svmqp
from svmqp.kernels import RBF, Linear

KKT_TOL = 1e-3
# These say what is wrong with an answer, and claim no cause.
SYMPTOMS = {"unexplained", "box_violated", "equality_violated"}
Case = tuple[Any, dict[str, Any]]


class Trial:
    """A random problem, as svmqp states it and as LIBSVM is run on it."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        n, p = int(rng.integers(40, 200)), int(rng.integers(2, 9))
        Z = rng.normal(size=(n, p))
        self.X = Z * rng.uniform(0.5, 2, p) + rng.normal(size=p)
        self.targets = Z[:, 0] + np.sin(2 * Z[:, 1]) + rng.normal(0, 0.5, n)
        self.y = (self.targets > np.quantile(self.targets, rng.uniform(0.5, 0.7))).astype(int)
        self.C, self.gamma = 10 ** rng.uniform(-0.5, 1.3), 10 ** rng.uniform(-0.7, 0.2) / p
        self.tol, self.is_linear = (1e-3, 1e-8)[seed % 2], seed % 4 > 1
        self.factor = float(rng.uniform(1.3, 3) ** rng.choice([-1, 1]))

    def rbf(self) -> "Trial":
        self.is_linear = False
        return self

    def stated(self, noun: Any = svmqp.SoftMargin, **settings: Any) -> Any:
        kernel = Linear() if self.is_linear else RBF(self.gamma)
        if noun is svmqp.OneClass:
            return noun(self.X, kernel=kernel, **settings)
        cost = {} if noun is svmqp.NuMargin else {"C": self.C}
        y = self.targets if noun.task == "regression" else self.y
        return noun(self.X, y, **{"kernel": kernel} | cost | settings)

    def run(
        self, name: str = "SVC", X: Any = None, y: Any = None, weights: Any = None, **settings: Any
    ) -> dict[str, Any]:
        usual = {
            "kernel": "linear" if self.is_linear else "rbf",
            "gamma": self.gamma,
            "tol": self.tol,
        }
        usual |= {} if name in ("NuSVC", "OneClassSVM") else {"C": self.C}
        if y is None:
            y = self.targets if "SVR" in name else self.y
        model = getattr(sklearn_svm, name)(**usual | settings)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(self.X if X is None else X, y, weights)
        alpha = np.zeros(len(self.X))
        rows = np.arange(len(alpha)) if weights is None else np.flatnonzero(weights)
        alpha[rows[model.support_]] = model.dual_coef_[0]
        return {"alpha": alpha if "SVR" in name else np.abs(alpha), "b": -model.intercept_[0]}

    def altered(self, change: Callable[[Any], Any]) -> Case:
        answer = self.run()
        return self.stated(), answer | {"alpha": change(answer["alpha"])}

    def with_gram(self, K: Any) -> Case:
        return self.rbf().stated(), self.run(X=K, kernel="precomputed")

    def any_noun(self, **settings: Any) -> Case:
        noun, name, own = [
            (svmqp.SoftMargin, "SVC", {}),
            (svmqp.Regression, "SVR", {}),
            (svmqp.NuMargin, "NuSVC", {"nu": 0.55}),
            (svmqp.NuRegression, "NuSVR", {"nu": 0.4}),
            (svmqp.OneClass, "OneClassSVM", {"nu": 0.3}),
        ][self.rng.integers(5)]
        self.is_linear &= name not in ("NuSVC", "OneClassSVM")
        return self.stated(noun, **own), self.run(name, **own, **settings)

    def as_w(self, case: Case) -> Case:
        svm, answer = case
        return svm, {"w": svm.coefficients(answer["alpha"]) @ self.X, "b": answer["b"]}

    def linear(self) -> "Trial":
        self.is_linear = True
        return self


def other_C(t: Trial) -> Case:
    return t.stated(), t.run(C=t.C * t.factor)


def other_class_weight(t: Trial) -> Case:
    return t.stated(), t.run(class_weight={1: t.factor})


def other_epsilon(t: Trial) -> Case:
    return t.stated(svmqp.Regression, epsilon=0.2), t.run("SVR", epsilon=0.2 * t.factor)


def other_nu(t: Trial) -> Case:
    nouns = {"NuSVC": svmqp.NuMargin, "NuSVR": svmqp.NuRegression, "OneClassSVM": svmqp.OneClass}
    name = str(t.rng.choice(list(nouns)))
    stated, used = t.rng.permutation([0.55, t.rng.uniform(0.3, 0.5)])
    return t.rbf().stated(nouns[name], nu=stated), t.run(name, nu=used)


def scaled_data(t: Trial) -> Case:
    scaler = MinMaxScaler((-1, 1)) if t.rng.random() < 0.25 else StandardScaler()
    return t.stated(), t.run(X=scaler.fit_transform(t.X))


def forgotten_kernel(t: Trial) -> Case:
    cubic = {"kernel": "poly", "coef0": 1} if t.rng.random() < 0.25 else {}
    return t.rbf().stated(kernel=Linear()), t.run(**cubic)


def row_weights(t: Trial) -> Any:
    return t.rng.uniform(0.3, 1, len(t.y))


#: For each fault, the code that names it, or None if svmqp has none; and how it is planted.
FAULTS: dict[str, tuple[str | None, Callable[[Trial], Case]]] = {
    "none: default tolerance": ("not_converged", lambda t: t.any_noun(tol=1e-3)),
    "none: default tolerance, w alone": (
        "not_converged",
        lambda t: t.linear().as_w((t.stated(), t.run(tol=1e-3))),
    ),
    "tolerance of 0.1": ("not_converged", lambda t: t.any_noun(tol=0.1)),
    "stopped after 3 to 30 steps": (
        "not_converged",
        lambda t: (t.stated(), t.run(max_iter=int(t.rng.integers(3, 31)))),
    ),
    "b negated": ("b_sign", lambda t: (t.stated(), (run := t.run()) | {"b": -run["b"]})),
    "αy for α": ("signed_alpha", lambda t: t.altered(lambda alpha: alpha * (2 * t.y - 1))),
    "support counted from 1": (
        "support_from_one",
        lambda t: t.altered(lambda alpha: np.roll(alpha, 1)),
    ),
    "α rounded to 4 places": ("alpha_rounded", lambda t: t.altered(lambda alpha: alpha.round(4))),
    "another C": ("C_scale", other_C),
    "another C, w alone": ("C_scale", lambda t: t.as_w(other_C(t.linear()))),
    "C off by 1%": ("C_scale", lambda t: (t.stated(), t.run(C=t.C * 0.99))),
    "another γ": ("gamma_scale", lambda t: (t.rbf().stated(), t.run(gamma=t.gamma * t.factor))),
    "γ off by 1%": ("gamma_scale", lambda t: (t.rbf().stated(), t.run(gamma=t.gamma * 1.01))),
    "distance not squared": (
        "unsquared_distance",
        lambda t: t.with_gram(np.exp(-t.gamma * cdist(t.X, t.X))),
    ),
    "kernel not stated": ("wrong_kernel", forgotten_kernel),
    "class weight ignored": (
        "class_weight",
        lambda t: (t.stated(class_weight={1: t.factor}), t.run()),
    ),
    "class weight not stated": ("class_weight", other_class_weight),
    "class weight not stated, w alone": (
        "class_weight",
        lambda t: t.as_w(other_class_weight(t.linear())),
    ),
    "sample weights ignored": (
        "sample_weight",
        lambda t: (t.stated(sample_weight=row_weights(t)), t.run()),
    ),
    "another ε": ("wrong_epsilon", other_epsilon),
    "another ε, w alone": ("wrong_epsilon", lambda t: t.as_w(other_epsilon(t.linear()))),
    "another ν": ("wrong_nu", other_nu),
    "data scaled by the solver": ("standardized", scaled_data),
    "a Cauchy kernel": (None, lambda t: t.with_gram(1 / (1 + t.gamma * cdist(t.X, t.X) ** 2))),
    "the last feature dropped": (None, lambda t: (t.stated(), t.run(X=t.X[:, :-1]))),
    "a fifth of the rows dropped": (
        None,
        lambda t: (t.stated(), t.run(weights=1.0 * (np.arange(len(t.y)) % 5 > 0))),
    ),
    "sample weights not stated": (None, lambda t: (t.stated(), t.run(weights=row_weights(t)))),
    "noise in the rows": (
        None,
        lambda t: (t.stated(), t.run(X=t.X + t.rng.normal(0, 0.05, t.X.shape))),
    ),
}
COLUMNS = ("Failed", "Named", "Wrong cause", "No cause", "Passed with `kkt_tol`")


def is_harmless(plant: Callable[[Trial], Case], seed: int) -> bool:
    """Whether the faulty solver, run to convergence, finds the stated problem's optimum."""
    trial = Trial(seed)
    trial.tol = 1e-8
    svm, answer = plant(trial)
    verdict = svmqp.verify(svm, **answer, tol=1e-4)
    return verdict.optimal and bool(verdict.kkt_violations.max() <= 1e-4)


def counts(fault: str, seeds: range) -> Counter[str]:
    code, plant = FAULTS[fault]
    tally: Counter[str] = Counter()
    for seed in seeds:
        svm, answer = plant(Trial(seed))
        if verdict := svmqp.verify(svm, **answer):
            continue
        causes = set(verdict.codes) - SYMPTOMS
        if code != "not_converged" and causes != {code} and is_harmless(plant, seed):
            continue
        tally["Failed"] += 1
        tally["Wrong cause" if causes - {code} else "Named" if causes else "No cause"] += 1
        # A cause other than these fails an answer whatever its violation.
        if causes <= {"not_converged", "float32_kernel", "b_wrong", "b_from_bounded"}:
            tally[COLUMNS[-1]] += svmqp.verify(svm, **answer, kkt_tol=KKT_TOL).optimal
    return tally


def liblinear_counts(solver: int, seeds: range) -> list[str]:
    """How many failures are `not_converged`: at the default -e, and converged on other rows."""
    from liblinear.liblinearutil import liblinear, train

    cells = []
    for first_row, tolerance in ((0, ""), (10, "-e 1e-8")):
        codes = []
        for t in map(Trial, seeds):
            y, options = t.targets if solver > 10 else t.y, f"-s {solver} -c {t.C} {tolerance}"
            liblinear.srand(1)
            model = train(y[first_row:], t.X[first_row:], f"-q -B 2 {options}")
            if not (verdict := svmqp.verify_model(model, t.X, y, C=t.C)):
                codes.append(verdict.codes)
        cells.append(f"{codes.count(('not_converged',))} of {len(codes)}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--count", type=int, default=50, help="problems for each fault")
    parser.add_argument("--faults", nargs="+", choices=list(FAULTS), default=list(FAULTS))
    parser.add_argument("--liblinear", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.liblinear:
        print("| `-s` | At its default | Converged, on other rows |\n|--:|--:|--:|")
        for solver in (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13):
            print(f"| {solver} | {' | '.join(liblinear_counts(solver, seeds))} |", flush=True)
        return
    print(f"| Fault | Code | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")
    for fault in options.faults:
        tally, code = counts(fault, seeds), FAULTS[fault][0]
        cells = [fault, f"`{code}`" if code else "none", *(str(tally[name]) for name in COLUMNS)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
