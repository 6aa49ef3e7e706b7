"""The name that was probably meant, for hints. A suggestion that isn't close is worse than none."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_MOST_COMPARED = 200  # comparing is slow, and a world may have thousands of names and as many typos
_LONGEST = 100
_CLOSE = 0.8  # the share of their letters that two long names must have in common


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names one of `known`, where `name` could be a slip for it."""
    by_folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    folded = name.casefold()
    if folded not in by_folded:
        others = _shortlist(folded, list(by_folded)) if len(folded) <= _LONGEST else []
        close = [other for other in others if _is_close(folded, other)]
        if not close:
            return None
        folded = max(close, key=lambda other: _likeness(folded, other))
    return f"did you mean `{by_folded[folded]}`?"


def _is_close(name: str, other: str) -> bool:
    # Another number or a prefix makes another thing: `exp2` is not `exp`, nor `atan` `tan`.
    if re.findall(r"\d+", name) != re.findall(r"\d+", other) or (name.endswith(other) and name != other[:1] + other):
        return False
    start = _common_start(name, other)
    end = _common_start(name[start:][::-1], other[start:][::-1])
    typed, meant = name[start : len(name) - end], other[start : len(other) - end]
    shorter, longer = sorted([len(name), len(other)])
    is_swap = len(typed) == 2 and typed == meant[::-1] and shorter > 2
    is_one_letter = max(len(typed), len(meant)) == 1 and longer > 3
    is_cut_short = start == shorter >= 5 and longer - shorter <= 4  # as `treat` is of `treatment`
    return is_swap or is_one_letter or is_cut_short or (shorter > 5 and _likeness(name, other) > _CLOSE)


def _common_start(name: str, other: str) -> int:
    shorter = min(len(name), len(other))
    return next((at for at in range(shorter) if name[at] != other[at]), shorter)


def _likeness(name: str, other: str) -> float:
    return SequenceMatcher(None, name, other).ratio()


def _shortlist(name: str, candidates: list[str]) -> list[str]:
    if len(candidates) <= _MOST_COMPARED:
        return candidates
    # One slip leaves one half of a name as it was.
    half = len(name) // 2
    head, tail = name[:half], name[half + 1 :]
    return [other for other in candidates if other.startswith(head) or other.endswith(tail)][:_MOST_COMPARED]
