import numpy as np
import pytest

from lyra_dsl.runtime.ragged.rows import Rows


@pytest.mark.parametrize("units", [0, 1, 7, 6001])
@pytest.mark.parametrize("periods", [0, 1, 3, 40])
def test_values_broadcast_over_a_crossing_of_any_shape(units, periods):
    everything = Rows()
    by_unit, by_period = everything.times("unit", units), everything.times("period", periods)
    crossed = by_unit.times("period", periods)
    unit, period = np.indices((units, periods)).reshape(2, -1)
    np.testing.assert_array_equal(crossed.broadcast(by_unit.positions(), by_unit), unit)
    np.testing.assert_array_equal(crossed.broadcast(by_period.positions(), by_period), period)
    np.testing.assert_array_equal(crossed.positions(), period)
    np.testing.assert_array_equal(crossed.broadcast(by_unit.positions() % 3 == 0, by_unit), unit % 3 == 0)


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("width", [3, 10, 40, np.arange(12_000) % 7, np.arange(12_000) % 70])
@pytest.mark.parametrize(("dtype", "stored"), [(bool, bool), (bool, np.int64), (np.int64, np.int8), (float, float)])
def test_many_values_are_repeated_into_a_column_of_any_type(monkeypatch, threads, width, dtype, stored):
    monkeypatch.setenv("LYRA_THREADS", threads)
    groups = Rows().times("group", 12_000)
    rows, values = groups.times("unit", width), (np.arange(12_000) % 101).astype(dtype)
    found = rows.broadcast(values, groups, np.empty(rows.size, stored))
    assert np.array_equal(found, values.repeat(width))


def test_another_thread_never_sees_edges_that_are_half_made(monkeypatch):
    rows, cumsum, seen = Rows().times("basket", 3).times("item", np.array([2, 0, 1])), np.cumsum, []

    def interrupted(*args, **options):
        monkeypatch.undo()
        seen.extend(rows.edges)
        return cumsum(*args, **options)

    monkeypatch.setattr(np, "cumsum", interrupted)
    assert list(rows.edges) == seen == [0, 2, 2, 3]
