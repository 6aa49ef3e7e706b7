import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from lyra_dsl.runtime.arithmetic import mix, select


@pytest.mark.parametrize("size", [7, 129, 333])
def test_a_matrix_product_has_the_same_bits_for_any_rows_and_blas_threads(size):
    rng = np.random.default_rng(size)
    matrix, vector = np.tril(rng.normal(size=(size, size))), rng.normal(size=(size, 700))
    product = mix(matrix, *vector)
    np.testing.assert_allclose(product, matrix @ vector, atol=1e-11)
    with threadpool_limits(1):
        np.testing.assert_array_equal(mix(matrix, *vector[:, 37:500]), product[:, 37:500])


@pytest.mark.parametrize("size", [5, 10_000])
def test_select_is_where(size):
    rng = np.random.default_rng(size)
    flag, reals, wholes = rng.random(size) < 0.5, rng.normal(size=2 * size)[::2], rng.integers(-9, 9, size)
    for pair in [(reals, np.nan), (-np.inf, -0.0), (3, wholes), (1, -2), (wholes, reals)]:
        chosen, expected = select(flag, *pair), np.where(flag, *pair)
        assert (chosen.dtype, chosen.tobytes()) == (expected.dtype, expected.tobytes())
