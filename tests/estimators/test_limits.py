"""`max_iter`, `time_limit` and `verbose`."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from svmqp import SVC, SVR, LinearSVC, NotOptimalWarning

X, y = make_classification(900, n_informative=6, n_classes=3, flip_y=0.1, random_state=0)


@pytest.mark.parametrize("model", [SVC(C=10), SVR(), LinearSVC(loss="hinge")], ids=str)
def test_max_iter_stops_the_fit_and_its_bounds_hold(model):
    optimum = clone(model).fit(X, y)
    assert np.max(optimum.n_iter_) > 1
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        stopped = clone(model).set_params(max_iter=1).fit(X, y)
    assert [isinstance(each.message, NotOptimalWarning) for each in caught] == [True]
    assert np.all(stopped.n_iter_ == 1)
    for early, final in zip(stopped.solutions_, optimum.solutions_, strict=True):
        assert early.certificate.dual <= final.objective <= early.certificate.primal
    enough = clone(model).set_params(max_iter=np.max(optimum.n_iter_)).fit(X, y)
    assert enough.fit_.status == "optimal"


def test_the_time_limit():
    with pytest.warns(ConvergenceWarning, match="Raise time_limit") as caught:
        model = SVC(time_limit=0, probability=True).fit(X, y)
    assert len(caught) == 1
    assert model.fit_status_ == 1
    assert model.predict(X).shape == y.shape


def test_only_verbose_says_anything(capsys):
    with warnings.catch_warnings(action="error"):
        SVC(shrinking=False, cache_size=1, random_state=3, max_iter=500).fit(X[:60], y[:60])
    assert not any(capsys.readouterr())
    SVC(verbose=True).fit(X[:60], y[:60])
    assert "class 0 against 2: optimal, gap" in capsys.readouterr().out


@pytest.mark.parametrize("probability", [False, True])
def test_a_warning_points_at_the_caller(probability):
    with pytest.warns(ConvergenceWarning) as caught:
        SVC(time_limit=0, probability=probability).fit(X, y)
    assert {each.filename for each in caught} == {__file__}
