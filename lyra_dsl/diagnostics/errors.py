"""The one exception that users see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from lyra_dsl.diagnostics.span import Span


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake: its cause in the user's terms, its place, and a likely fix."""

    message: str
    span: Span | None = None
    hint: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.span}: {self.message}" if self.span else self.message]
        if self.span:
            source_line = self.span.source.text.split("\n")[self.span.line - 1]
            width = max(1, min(len(self.span.text), len(source_line) - self.span.column + 1))
            lines += [f"    {source_line}", f"    {' ' * (self.span.column - 1)}{'^' * width}"]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class WorldError(Exception):
    """Every mistake in a world or in a call. It holds all the mistakes that one run found."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.diagnostics: tuple[Diagnostic, ...] = (Diagnostic(message, span, hint),)

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        found = tuple(dict.fromkeys(diagnostics))
        error = cls(found[0].message)
        error.diagnostics = found
        return error

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.diagnostics,)
