"""Results on standard output; progress and errors on standard error. Users' text is never read as markup."""

from __future__ import annotations

import codecs
import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from lyra_dsl.diagnostics import Diagnostic, WorldError, printable
from lyra_dsl.diagnostics.errors import MOST_SHOWN

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

_PIPE_WIDTH = 120
_QUIET_SECONDS = 0.3
_IN_ASCII = {
    "✓": "ok",
    "✗": "FAIL",
    "→": "->",
    "←": "<-",
    "±": "+-",
    "≈": "~",
    "…": "...",
    "×": "x",
    "–": "-",
    "−": "-",
}
_STAND_IN = "lyra-stand-in"


def _stand_in(error: Any) -> tuple[str, int]:
    """For a character that a console lacks. Unlike `?`, it keeps different characters apart."""
    character = error.object[error.start]
    return _IN_ASCII.get(character) or ascii(character)[1:-1], error.start + 1


codecs.register_error(_STAND_IN, _stand_in)


def prepare_streams() -> None:
    streams: list[Any] = [sys.stdout, sys.stderr]
    for stream in streams:
        stream.reconfigure(errors=_STAND_IN)
    # Under PYTHONUNBUFFERED a write may take only some of its bytes, and say so to no one. A buffer takes all or fails.
    if isinstance(raw := sys.stdout.buffer, io.RawIOBase):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, _STAND_IN, line_buffering=True)


def out() -> Console:
    return _console(sys.stdout)


def err() -> Console:
    return _console(sys.stderr)


def _console(stream: Any) -> Console:
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    return Plain(
        file=stream, width=None if stream.isatty() else _PIPE_WIDTH, markup=False, emoji=False, highlight=False
    )


def styled(*parts: str | tuple[str, str]) -> Text:
    """Pieces of text, each alone or with its style. Control characters can't reach the terminal."""
    from rich.text import Text

    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*[(_as_shown(words), style) for words, style in pairs])


def _as_shown(words: str) -> str:
    """With its stand-ins already in place, so that columns are measured as they will be printed."""
    text, encoding = "\n".join(map(printable, words.split("\n"))), sys.stdout.encoding or "utf-8"
    return text.encode(encoding, _STAND_IN).decode(encoding)


def print_section(title: str, rows: Iterable[Sequence[Text | str]], note: str = "", right: Sequence[int] = ()) -> None:
    """A heading over aligned columns. Those numbered in `right` hold numbers."""
    if rows := list(rows):
        out().print(styled("\n", (title, "bold"), (f"  {note}" if note else "", "dim")))
        print_grid(rows, right)


def print_grid(rows: Sequence[Sequence[Text | str]], right: Sequence[int] = ()) -> None:
    from rich.padding import Padding
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    used = [k for k in range(max(map(len, rows))) if any(len(row) > k and len(row[k]) for row in rows)]
    for number in used:
        grid.add_column(justify="right" if number in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*[styled(cell) if isinstance(cell, str) else cell for k, cell in enumerate(row) if k in used])
    print_trimmed(Padding(grid, (0, 0, 0, 2), expand=False))


def print_trimmed(block: RenderableType) -> None:
    """Without the spaces that pad each line of a table."""
    from rich.text import Text

    console = out()
    lines = [Text.assemble(*[(part.text, part.style or "") for part in line]) for line in console.render_lines(block)]
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def print_json(content: object) -> None:
    import json

    print(json.dumps(content, indent=2))


def print_error(error: WorldError) -> None:
    for number, diagnostic in enumerate(error.diagnostics[:MOST_SHOWN]):
        err().print(styled("\n" if number else "") + render(diagnostic), soft_wrap=True)
    if len(error.diagnostics) > 1:
        err().print(styled((f"\n{len(error.diagnostics)} errors", "bold red")))


def render(diagnostic: Diagnostic, kind: str = "error") -> Text:
    """The diagnostic's own text, with its kind after the place, in colour."""
    colour = "bold red" if kind == "error" else "bold yellow"
    place = f"{printable(str(diagnostic.span))}: " if diagnostic.span else ""
    text = styled((place, "bold"), (f"{kind}: ", colour), str(diagnostic).removeprefix(place))
    text.highlight_regex(r"(?m)\^+$", colour)
    text.highlight_regex(r"(?m)^ +[0-9]* \|", "blue")
    text.highlight_regex(r"(?m)^ +(= )?hint:", "cyan")
    return text


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a callback for the work done and planned. A bar appears on a terminal once the work proves slow."""
    started = time.monotonic()
    bars: list[Any] = []

    def advance(done: int, total: int) -> None:
        if not bars and time.monotonic() - started > _QUIET_SECONDS and sys.stderr.isatty():
            bars.append(shown.enter_context(_bar(label)))
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with ExitStack() as shown:
        yield advance


def _bar(label: str) -> Any:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=err(), transient=True, redirect_stdout=False, redirect_stderr=False)
    bar.add_task(styled(label).plain)
    return bar
