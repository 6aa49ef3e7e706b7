"""Words are independent along every direction in which a sample can differ."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from lyra_dsl.runtime.noise import PAGE, next_words, run_of_cells, words
from lyra_dsl.runtime.variates import normal, uniform

CELLS = run_of_cells(0, 0, 4 * PAGE)


def across_seeds(row, key="y", seeds=range(20_000)):
    return words(np.concatenate([run_of_cells(seed, row, 1) for seed in seeds]), key)


def crossed():
    units, periods = (words(CELLS[:size], level) | np.uint64(1) for size, level in ((PAGE, "unit"), (4, "period")))
    return words(periods[:, None] * units, "y")


NEIGHBOURS = {
    "keys": lambda: words(CELLS, ("x[0]#0", "x[1]#0", "x[1]#1")),
    "seeds": lambda: [words(run_of_cells(seed, 0, len(CELLS)), "y") for seed in (0, 1, 2**64, 2**200)],
    "rows": lambda: words(CELLS, "y").reshape(-1, 4).T,
    "pages": lambda: words(CELLS, "y").reshape(4, -1),
    "further words": lambda: [words(CELLS, "y"), next_words(words(CELLS, "y"))],
    "one row over many seeds": lambda: [across_seeds(0), across_seeds(1), across_seeds(0, "z")],
    "crossed levels": crossed,
}


@pytest.mark.parametrize("direction", NEIGHBOURS)
def test_neighbours_are_jointly_uniform_in_every_part_of_the_word(direction):
    streams = np.array(NEIGHBOURS[direction]())
    nibbles = [((streams >> np.uint64(shift)) & np.uint64(15)).astype(int) for shift in range(0, 64, 4)]
    chances = [
        stats.chisquare(np.bincount(16 * first[a] + second[b], minlength=256)).pvalue
        for a, b in combinations(range(len(streams)), 2)
        for first in nibbles
        for second in (first, nibbles[0], nibbles[-1])
    ]
    assert min(chances) > 1e-3 / len(chances)


def test_the_keys_of_one_row_add_up_like_independent_normals():
    z = normal(words(CELLS[:4000], tuple(f"x[{j}]#0" for j in range(500))))
    assert stats.kstest(z.sum(axis=0) / np.sqrt(500), "norm").pvalue > 1e-3
    assert stats.kstest((z**2).sum(axis=0), stats.chi2(500).cdf).pvalue > 1e-3
    correlations = np.corrcoef(z)[np.triu_indices(500, 1)]
    assert np.var(correlations * np.sqrt(4000)) == pytest.approx(1, abs=0.02)


def test_sample_means_vary_over_seeds_as_independent_rows_would():
    means = np.array([uniform(words(run_of_cells(seed, 0, 500), "y")).mean() for seed in range(5000)])
    scores = (means - 0.5) * np.sqrt(12 * 500)
    assert stats.kstest(scores, "norm").pvalue > 1e-3
    assert abs(np.corrcoef(scores[:-1], scores[1:])[0, 1]) < 4 / np.sqrt(5000)


@pytest.mark.parametrize(("start", "count"), [(0, 0), (5, 10), (PAGE - 1, 2), (PAGE, PAGE), (77, 3 * PAGE)])
def test_any_run_is_a_slice_of_the_whole(start, count):
    np.testing.assert_array_equal(run_of_cells(0, start, count), CELLS[start : start + count])


def test_keys_drawn_together_get_the_words_they_have_alone():
    np.testing.assert_array_equal(words(CELLS, ("a", "b")), [words(CELLS, "a"), words(CELLS, "b")])
