"""Places in the user's text."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Source:
    """A file, or a piece of text that a caller passed, such as `--include`.

    A file that a world names may be any file on the machine. Unless it is plainly one of ours, errors don't quote it,
    and point at `named_at` instead.
    """

    name: str
    text: str = field(repr=False)
    named_at: "Span | None" = None

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *[newline.end() for newline in re.finditer("\n", self.text)]]


@dataclass(frozen=True, slots=True)
class Span:
    """The characters `start` to `end` of a source, `end` excluded."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
