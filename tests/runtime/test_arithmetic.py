import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from lyra_dsl.runtime.arithmetic import mix


@pytest.mark.parametrize("size", [7, 129, 333])
def test_a_matrix_product_has_the_same_bits_for_any_rows_and_blas_threads(size):
    rng = np.random.default_rng(size)
    matrix, vector = np.tril(rng.normal(size=(size, size))), rng.normal(size=(size, 700))
    product = mix(matrix, *vector)
    np.testing.assert_allclose(product, matrix @ vector, atol=1e-11)
    with threadpool_limits(1):
        np.testing.assert_array_equal(mix(matrix, *vector[:, 37:500]), product[:, 37:500])
