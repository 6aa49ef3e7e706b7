"""Lays the rows out as one table, with a geometric mean under each group."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import geometric_mean

from benchmarks.measure import Row

HEADER = ["what", "baseline", "its cost", "Lyra's", "ratio", "target"]
PREFIXES = [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ")]


def _amount(value: float, unit: str) -> str:
    if not unit:
        return f"{value:.1e}"
    # The largest prefix that leaves at least 1 once rounded to three digits.
    scale, prefix = next((step for step in PREFIXES if value >= 0.9995 * step[0]), (1e-9, "n"))
    return f"{value / scale:.3g} {prefix}{unit}"


def _verdict(ratio: float, target: float | None) -> list[str]:
    shown = f"{ratio:.2f}×" if ratio < 100 else f"{ratio:,.0f}×"
    return [shown, "" if target is None else f"{target:g}×{'' if ratio >= target else ' missed'}"]


def _cells(rows: Iterable[Row], mean_targets: Mapping[str, float], heading: str) -> Iterator[list[str]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.group, []).append(row)
    for group, members in groups.items():
        yield [heading.format(group), "", "", "", "", ""]
        for row in members:
            costs = [_amount(cost, row.unit) for cost in (row.baseline_cost, row.cost)]
            yield [row.name, row.baseline, *costs, *_verdict(row.ratio, row.target)]
        if len(members) > 1:
            mean = geometric_mean(row.ratio for row in members)
            yield ["geometric mean", "", "", "", *_verdict(mean, mean_targets.get(group))]


def as_markdown(rows: Iterable[Row], mean_targets: Mapping[str, float]) -> str:
    lines = [HEADER, ["---", "---", "--:", "--:", "--:", "---"], *_cells(rows, mean_targets, "**{}**")]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def as_text(rows: Iterable[Row], mean_targets: Mapping[str, float]) -> str:
    lines = [HEADER, *_cells(rows, mean_targets, "== {}")]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>>><", widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)
