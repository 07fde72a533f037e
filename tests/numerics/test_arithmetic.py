from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

from svmqp.numerics.doubled import dot
from svmqp.numerics.rows import as_rows, first_copies
from svmqp.numerics.threads import one_thread, spread, thread_count

numbers = st.floats(-1e8, 1e8).filter(lambda value: value == 0 or abs(value) > 1e-8)


@given(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=30))
def test_dot_survives_cancellation(pairs):
    a, b = (np.array(column) for column in zip(*pairs, strict=True))
    a, b = np.append(a, -(a @ b)), np.append(b, 1.0)
    exact = sum(Fraction(u) * Fraction(v) for u, v in zip(a, b, strict=True))
    assert abs(Fraction(dot(a, b)) - exact) <= 2e-16 * abs(exact) + 1e-29 * (abs(a) @ abs(b))


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_copies_are_found_and_neighbours_are_not(store):
    X = np.random.default_rng(0).integers(0, 3, (300, 4)) * 1e8
    X[-1] = np.nextafter(X[0], np.inf)
    expected = [next(j for j in range(300) if (X[j] == row).all()) for row in X]
    assert first_copies(as_rows(store(X))).tolist() == expected


def test_spread_covers_each_index_once():
    visits = np.zeros(10_001, int)

    def task(part):
        assert part.start % 32 == 0
        visits[part] += 1

    spread(task, len(visits), 1e11, 32)
    assert (visits == 1).all()


def test_spread_raises_what_a_task_raises():
    with pytest.raises(ZeroDivisionError):
        spread(lambda part: 1 / (part.stop - 1000), 1000, 1e11)


def test_thread_limits_are_respected():
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        assert thread_count() == 1
    with one_thread():
        assert thread_count() == 1
