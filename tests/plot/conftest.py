import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")  # Those of the manual's examples.
    yield
    pyplot.close("all")
