import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geossf.numerics import elementary


@given(st.floats(-300, 300))
def test_exp(x):
    assert elementary.exp(x) == pytest.approx(math.exp(x), rel=1e-13)


@given(st.floats(1e-290, 1e300) | st.floats(0.5, 2))
def test_log(x):
    assert elementary.log(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-300)


@pytest.mark.parametrize("x", [0.0, -1.0, np.nan, np.inf])
def test_log_is_nan_where_it_is_not_finite(x):
    assert np.isnan(elementary.log(x))


@given(st.floats(-50, 50))
def test_sincos(x):
    assert elementary.sincos(x) == pytest.approx((math.sin(x), math.cos(x)), abs=2e-14)
