"""The user's text as a terminal should show it."""

import re
import unicodedata

from lyra_dsl.diagnostics.span import Span

_WIDEST = 160  # characters of one source line
_LEAD = 60  # of them, those kept before the caret where a line is trimmed
_MOST_LINES = 4
_LONG_QUOTATION = re.compile(r"(`[^`]{100})[^`]{20,}`|`[^`]*`")
_JOINERS = "\u200c\u200d"  # spelling in Persian and Indic scripts


def printable(text: str) -> str:
    """`text` with the characters that could steer a terminal, or hide from a reader, written as escapes."""
    return text if text.isprintable() else "".join(map(_visible, text))


def sentence(text: str) -> str:
    """A message or hint, safe to print, with any long quotation of the user's text cut short."""
    short = _LONG_QUOTATION.sub(lambda found: f"{found[1]}…`" if found[1] else found[0], text)
    return "\n  ".join(map(printable, short.split("\n")))


def gutter_width(span: Span) -> int:
    return len(str(span.line + min(span.text.rstrip().count("\n"), _MOST_LINES - 1))) + 2


def excerpt(span: Span) -> list[str]:
    """The lines that `span` covers, numbered, each with carets under its part."""
    text, width, first = span.source.text, gutter_width(span), span.line
    if not text:
        return []
    shown: list[str] = []
    start, end = span.start, span.start + len(span.text.rstrip())
    begin = text.rfind("\n", 0, start) + 1
    for number in range(first, first + _MOST_LINES):
        stop = len(text) if (newline := text.find("\n", begin)) < 0 else newline
        line = text[begin:stop]
        left = start - begin if number == first else len(line) - len(line.lstrip())
        if number == first or line.strip():
            code, carets = _underlined(line, left, min(end, stop) - begin)
            shown += [f"{number:>{width}} | {code}".rstrip(), f"{'':>{width}} | {carets}"]
        begin = stop + 1
        if begin >= end:
            break
    return shown


def _underlined(line: str, start: int, end: int) -> tuple[str, str]:
    low = max(0, min(start - _LEAD, len(line) - _WIDEST))
    high = low + _WIDEST
    before = ("…" if low else "") + printable(line[low:start])
    marked = printable(line[start : min(end, high)])
    after = printable(line[max(start, end) : high]) + ("…" if high < len(line) else "")
    return before + marked + after, " " * _cells(before) + "^" * max(1, _cells(marked))


def _visible(character: str) -> str:
    if character == "\t":
        return "    "
    if character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs":
        return character
    return character.encode("unicode_escape").decode()


def _cells(text: str) -> int:
    """The columns that a terminal gives `text`: two for a Chinese character, none for a combining accent."""
    spacing = [character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
