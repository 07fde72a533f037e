import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmqp import InputError, plot
from svmqp.losses import Hinge, Logistic


def test_losses_are_drawn_against_the_margin():
    ax = plot.losses(
        {"_hinge": Hinge(), "logistic": Logistic(), "half": lambda r: cvxpy.pos(r) / 2}
    )
    margin = ax.lines[0].get_xdata()
    hinge = np.maximum(1 - margin, 0)
    expected = [hinge, np.log(1 + np.exp(-margin)), hinge / 2]
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert ax.get_legend().get_texts()[0].get_text() == "_hinge"


def test_the_built_in_losses_differ_in_colour_and_name():
    ax = plot.losses()
    assert len({line.get_color() for line in ax.lines}) == 6
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["Hinge", "Logistic"]


@pytest.mark.parametrize("curve", ["hinge", Hinge, lambda r: 1.0])
def test_what_is_not_a_loss_is_refused(curve):
    with pytest.raises(InputError, match="loss"):
        plot.losses(curve)
