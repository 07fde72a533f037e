"""The work that is timed. Each function does its untimed part, and returns the rest as a job."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV

import svmqp
from benchmarks.speed.cases import Job, Machine
from benchmarks.speed.data import Data
from svmqp import multiclass
from svmqp.kernels import RBF

CACHE_MEGABYTES = 1000
FOLDS = 5
GRID_C = np.logspace(-1, 2, 10).tolist()
GRID_GAMMA_FACTORS = (0.3, 1.0, 3.0)
SVC_SCRIPT = """
import sys
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
X, y = load_svmlight_file(sys.argv[1])
SVC(C=float(sys.argv[2]), gamma=float(sys.argv[3]), cache_size=1000).fit(X.toarray(), y)
"""


def solve(machine: Machine, data: Data) -> Job:
    if isinstance(machine.noun(data.sample(1000)), multiclass.ManyClasses):
        return lambda: multiclass.fit(machine.noun(data))
    return lambda: svmqp.solve(machine.noun(data))


def build_and_recover(form: str, backend: str, machine: Machine, data: Data) -> Job:
    def job() -> Any:
        problem = getattr(svmqp, form)(machine.noun(data))
        problem.solve(solver=backend)
        return svmqp.recover(problem)

    return job


def verify(machine: Machine, data: Data) -> Job:
    right = svmqp.solve(machine.noun(data)).answer
    return lambda: svmqp.verify(machine.noun(data), alpha=right.alpha, w=right.w, b=right.b)


def fit(library: str, machine: Machine, data: Data) -> Job:
    return lambda: _estimator(library, machine).fit(*data)


def fit_liblinear(machine: Machine, data: Data) -> Job:
    """The nearest problem that LinearSVC can state: it penalises b."""
    return fit("sklearn.svm", Machine("LinearSVC", C=machine.params["C"], loss="hinge"), data)


def predict(library: str, rows: int | None, machine: Machine, data: Data) -> Job:
    model, X = _estimator(library, machine).fit(*data), data.X[:rows]

    def job() -> Any:
        model.predict(X)
        return model

    return job


def tune(machine: Machine, data: Data) -> Job:
    def job() -> Any:
        kernels = [RBF(gamma) for gamma in _gammas(machine)]
        search = svmqp.tune(machine.noun(data), C=GRID_C, kernels=kernels, cv=FOLDS, progress=False)
        return search.best, search

    return job


def grid_search(machine: Machine, data: Data) -> Job:
    model, grid = _estimator("sklearn.svm", machine), {"C": GRID_C, "gamma": _gammas(machine)}
    return lambda: GridSearchCV(model, grid, cv=FOLDS, n_jobs=2).fit(*data)


def fit_command(machine: Machine, data: Data, *, compiled: bool = True) -> Job:
    path, C, gamma = _arguments(machine, data)
    program = Path(sysconfig.get_path("scripts"), "svmqp")
    options = ["--kernel", "rbf", "-C", C, "--gamma", gamma, "--json"]

    def job() -> Any:
        cache = {} if compiled else {"NUMBA_CACHE_DIR": tempfile.mkdtemp()}
        return json.loads(_output([str(program), "fit", path, *options], cache))

    return job


def svc_script(machine: Machine, data: Data) -> Job:
    command = [sys.executable, "-c", SVC_SCRIPT, *_arguments(machine, data)]
    return lambda: _output(command, {})


def _estimator(library: str, machine: Machine) -> Any:
    settings: dict[str, Any] = {}
    if library != "svmqp":
        is_liblinear = machine.estimator == "LinearSVC"
        settings = {"random_state": 0} if is_liblinear else {"cache_size": CACHE_MEGABYTES}
    return getattr(import_module(library), machine.estimator)(**machine.params, **settings)


def _gammas(machine: Machine) -> list[float]:
    return [factor * machine.params["gamma"] for factor in GRID_GAMMA_FACTORS]


def _arguments(machine: Machine, data: Data) -> list[str]:
    """A file of these rows in LIBSVM's format, C and γ."""
    path = str(Path(tempfile.mkdtemp(), "rows"))
    dump_svmlight_file(*data, path, zero_based=False)
    return [path, str(machine.params["C"]), str(machine.params["gamma"])]


def _output(command: list[str], environment: dict[str, str]) -> str:
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-200:])
    return done.stdout
