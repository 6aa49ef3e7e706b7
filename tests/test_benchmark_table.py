from benchmarks.measure import Row
from benchmarks.table import as_markdown, as_text

ROWS = [
    Row("speed", "fast", "a loop", 8e-3, 1e-3, target=4),
    Row("memory", "small", "twice the result", 2e6, 999_900, unit="B"),
    Row("speed", "slow", "a loop", 20e-6, 40e-6, target=1),
]


def test_rows_are_grouped_and_held_to_their_targets():
    assert as_markdown(ROWS, {"speed": 3}).splitlines()[2:] == [
        "| **speed** |  |  |  |  |  |",
        "| fast | a loop | 8 ms | 1 ms | 8.00× | 4× |",
        "| slow | a loop | 20 µs | 40 µs | 0.50× | 1× missed |",
        "| geometric mean |  |  |  | 2.00× | 3× missed |",
        "| **memory** |  |  |  |  |  |",
        "| small | twice the result | 2 MB | 1 MB | 2.00× |  |",
    ]


def test_plain_text_lines_up_the_ratios():
    assert len({line.index("×") for line in as_text(ROWS, {}).splitlines() if "×" in line}) == 1
