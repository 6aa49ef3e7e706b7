"""`lyra certify`: grade estimators against worlds."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lyra_dsl.cli.options import FAILED, Json, Params, Size, overrides, parse_pairs, parse_value
from lyra_dsl.cli.terminal import out, print_json, print_section, styled
from lyra_dsl.diagnostics import WorldError

if TYPE_CHECKING:
    from rich.text import Text

    from lyra_dsl.harness.results import Result, Study

_ESTIMATORS = (
    "diff_in_means, proportion, ols, cluster_ols, cuped, delta_ratio, aipw, dml, did, last_period_diff, "
    "or your own as file.py:name or module:name. Repeatable."
)
_COLOURS = {"certified": "green", "conservative": "cyan", "inconclusive": "yellow"}
_MESSAGES_SHOWN = 3
_SIDE_BY_SIDE = 3  # estimators, which fit in 80 columns


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


def certify(
    worlds: Annotated[list[str], typer.Argument(metavar="WORLD...", help="Paths, or names from `lyra list`.")],
    estimators: Annotated[list[str], _option("-e", "--estimator", metavar="ESTIMATOR", help=_ESTIMATORS)],
    replications: Annotated[int, _option("-R", metavar="N", help="The number of samples.")] = 1000,
    params: Params = None,
    n: Size = None,
    target: Annotated[
        str | None, _option("--target", metavar="NAME", help="The truth to recover, if not ate (att for panels).")
    ] = None,
    grid: Annotated[
        list[str] | None, _option("--grid", metavar="NAME=A,B,...", help="Sweep a param or n. Repeatable.")
    ] = None,
    power: Annotated[float, _option("--power", metavar="P", help="The power to look for along the grid.")] = 0.8,
    null: Annotated[float, _option("--null", metavar="X", help="The value that power tests against.")] = 0.0,
    seed: Annotated[int, _option("--seed", metavar="S", help="Picks the set of samples.")] = 0,
    workers: Annotated[
        int | None, _option("-j", "--workers", metavar="N", help="The most processes, if not one for each core.")
    ] = None,
    scheduler: Annotated[str | None, _option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    folder: Annotated[
        str | None, _option("--out", metavar="DIR", help="Keep every replication in Parquet, and go on from them.")
    ] = None,
    report: Annotated[str | None, _option("--report", metavar="FILE.html", help="Write a page with plots.")] = None,
    as_json: Json = False,
) -> None:
    """Grade estimators against the truth, and find their power.

    For the size that gives 80% power, sweep it: --grid n=100,200,400. Exits 1 unless every verdict is `certified`.
    """
    from lyra_dsl.harness.power import crossings
    from lyra_dsl.harness.study import run_study
    from lyra_dsl.harness.verdict import LIMITS

    if not 0 < power < 1:
        raise WorldError(f"--power must lie between 0 and 1, not {power:g}", hint="write 90% as 0.9")
    if report is not None:
        _check_report(Path(report), folder)
    fixed = overrides(params, n)
    # Standard output is for results, whatever an estimator prints.
    with contextlib.redirect_stdout(sys.stderr):
        study = run_study(
            worlds,
            estimators,
            replications,
            n=fixed.pop("n", None),
            params=fixed,
            grid={name: _grid_values(name, text) for name, text in parse_pairs(grid, "--grid").items()},
            target=target,
            null=null,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=folder,
        )
    reached = crossings(study, power)
    try:
        if as_json:
            found = {"results": study.records(), "tolerances": LIMITS}
            print_json(found | ({"power": list(map(asdict, reached))} if reached else {}))
        else:
            _print_study(study)
            print_section(f"{100 * power:g}% power", [(each.world, each.estimator, each.text()) for each in reached])
    finally:  # a closed pipe must not cost the report
        if report is not None:
            from lyra_dsl.report.certification import write_report

            write_report(study, report, power)
    if not study.certified:
        raise typer.Exit(FAILED)


def _check_report(path: Path, folder: str | None) -> None:
    """Before the work, which may take hours."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise WorldError(f"--report takes a file name that ends in .html, not {path}")
    if not path.parent.is_dir() and (folder is None or path.parent.resolve() != Path(folder).resolve()):
        raise WorldError(f"can't write {path}", hint=f"there is no folder `{path.parent}`")


def _grid_values(name: str, text: str) -> list[Any]:
    """Split at the commas outside brackets, so that a value may be a list."""
    depths = accumulate((letter in "([") - (letter in ")]") for letter in text)
    marked = "".join(
        "\n" if letter == "," and not depth else letter for letter, depth in zip(text, depths, strict=True)
    )
    values = marked.split("\n")
    if not all(value.strip() for value in values):
        raise WorldError(f"--grid {name} has an empty value")
    if ":" in text or ".." in text:
        raise WorldError(f"--grid takes no range, such as {text}", hint=f"list the values: --grid {name}=40,80,120")
    return [parse_value(value.replace("_", "") if name == "n" else value) for value in values]


def _print_study(study: Study) -> None:
    from lyra_dsl.harness.verdict import TOLERANCES

    groups = study.by_setting()
    if len(groups) == 1 or not study.grid:
        for results in groups:
            _print_measures(results)
    if len(groups) > 1:
        _print_summary(study)
    out().print(styled("\n", (TOLERANCES, "dim")))
    for result in study.results:
        if failures := result.failures():
            rows = [[f"seed {seed}", message] for seed, message in failures[:_MESSAGES_SHOWN]]
            title = f"{result.estimator} failed on {len(failures)} of the samples of {result.setting.label}"
            print_section(title, rows)
            out().print(
                styled((f"  To see the data: lyra sample WORLD --seed {failures[0][0]}, with the same params", "dim"))
            )
        if warnings := result.warnings():
            rows = [[f"{count} like seed {seed}", message] for count, seed, message in warnings[:_MESSAGES_SHOWN]]
            count = len(result.ledger.warnings)
            print_section(f"{result.estimator} warned on {count} of the samples of {result.setting.label}", rows)


def _print_measures(results: list[Result]) -> None:
    """A column for each estimator."""
    from lyra_dsl.harness.results import measure_table, truths_text

    for start in range(0, len(results), _SIDE_BY_SIDE):
        shown = results[start : start + _SIDE_BY_SIDE]
        headings, cells = measure_table(shown)
        columns: list[list[Text | str]] = [["", *headings, "verdict"]]
        columns += [
            [styled((r.estimator, "bold")), *own, _verdict(r, "\n")] for r, own in zip(shown, cells, strict=True)
        ]
        note = f"{truths_text(shown)}, R = {len(shown[0].ledger.done)}"
        print_section(shown[0].setting.label, zip(*columns, strict=True), note)


def _print_summary(study: Study) -> None:
    """A row for each result."""
    from lyra_dsl.harness.results import brief_table
    from lyra_dsl.harness.setting import assignments

    headings, cells = brief_table(list(study.results))
    header = ["world", "estimator", *headings, "verdict"]
    rows: list[list[Text | str]] = [[styled((heading, "dim")) for heading in header]]
    notes = []
    for result, own in zip(study.results, cells, strict=True):
        world = f"{result.setting.name} {assignments(result.setting.values(study.grid))}".rstrip()
        rows.append([world, result.estimator, *own, _verdict(result, ": ")])
    # What every row shares is said once, so that the table fits a terminal.
    for at in (header.index("truth"), header.index("estimator")):
        if len({row[at] for row in rows[1:]}) == 1:
            notes.append(f"{header[at]} {rows[1][at]}")
            rows = [row[:at] + row[at + 1 :] for row in rows]
    print_section("Verdicts", rows, ", ".join([*reversed(notes), f"R = {len(study.results[0].ledger.done)}"]))


def _verdict(result: Result, separator: str) -> Text:
    verdict, reason = result.measures["verdict"], result.measures["reason"]
    return styled((verdict, f"bold {_COLOURS.get(verdict, 'red')}"), separator + reason if reason else "")
