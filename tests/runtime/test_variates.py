"""The rare paths of the generators, which a sample of ordinary size hardly visits."""

import numpy as np
import pytest
from scipy import special, stats

from lyra_dsl.runtime import strips, variates
from lyra_dsl.runtime.noise import run_of_cells, words

BITS = words(run_of_cells(3, 0, 2_000_000), "y")


def test_a_uniform_is_never_0_or_1():
    assert list(variates.uniform(np.array([0, 2**64 - 1], np.uint64))) == [2.0**-53, 1 - 2.0**-53]


def test_the_ziggurat_covers_the_curve_with_equal_layers():
    ziggurat = variates._ziggurat()
    width, top = ziggurat.scale * 2.0**63, ziggurat.top
    core = width * ziggurat.core / 2.0**63
    area = width[0] * np.exp(-(width[1] ** 2) / 2)
    np.testing.assert_allclose(width[2:] * np.diff(top[1:]), area, rtol=1e-9)
    assert 1 <= top[-1] < 1.001
    assert (np.exp(-(width[2:] ** 2) / 2) <= top[1:-1]).all()
    assert (np.exp(-(core[1:-1] ** 2) / 2) >= top[1:-1]).all()
    assert (width[0] - core[0]) / width[0] * area == pytest.approx(np.sqrt(2 * np.pi) * special.ndtr(-width[1]))


def test_normals_fill_fine_bins_evenly():
    shares = special.ndtr(variates.normal(BITS))
    assert stats.chisquare(np.bincount((shares * 2000).astype(int))).pvalue > 1e-3


def test_the_base_layer_gives_the_normal_tail():
    z = variates.normal(BITS & ~np.uint64(variates._LAYERS - 1))
    tail = z[np.abs(z) > variates._TAIL_START]
    assert stats.kstest(np.abs(tail), stats.truncnorm(variates._TAIL_START, np.inf).cdf).pvalue > 1e-3
    assert stats.binomtest(int((tail > 0).sum()), len(tail)).pvalue > 1e-3


def test_the_top_layer_gives_the_peak_or_a_fresh_normal():
    ziggurat = variates._ziggurat()
    width, (bottom, top) = ziggurat.scale[-1] * 2.0**63, ziggurat.top[-2:]

    def kept_below(x):
        x = np.clip(x, -width, width)
        area = np.sqrt(2 * np.pi) * (special.ndtr(x) - special.ndtr(-width)) - bottom * (x + width)
        return area / (2 * width * (top - bottom))

    z = variates.normal(BITS[:300_000] | np.uint64(variates._LAYERS - 1))
    assert stats.kstest(z, lambda x: kept_below(x) + (1 - kept_below(width)) * special.ndtr(x)).pvalue > 1e-3


@pytest.mark.parametrize("strip", [0, 1, 2, 1000, 2046, 2047])
def test_each_strip_follows_the_density_within_it(strip):
    bits = BITS[:50_000] & ~np.uint64(2047) | np.uint64(strip)
    values = strips.by_strips(bits, special.ndtri, lambda x: -x * x / 2, 0)
    assert stats.kstest(special.ndtr(values) * 2048 - strip, "uniform").pvalue > 1e-3
