"""Which noise a node depends on, and an order of nodes that is the same in every process.

A source of noise is a key. Sets of sources are bit masks, so that long chains of variables stay cheap.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from zlib import crc32

from lyra_dsl.model import Node
from lyra_dsl.model.walk import postorder

_bits: dict[str, int] = {}
_keys: list[str] = []
_registering = threading.Lock()


class _Derived(NamedTuple):
    digest: int
    noise: int


def _derived(node: Node) -> _Derived:
    if not hasattr(node, "derived"):
        for part in postorder([node], lambda parent: [arg for arg in parent.args if not hasattr(arg, "derived")]):
            part.derived = _derive(part)
    found: _Derived = node.derived
    return found


def _derive(node: Node) -> _Derived:
    data, noise = node.data, 0
    if node.op == "const":
        return _Derived(hash((data if data == data else 0, data < 0)), 0)
    if node.varies:
        noise = bit(data.key) if node.op in ("draw", "stratified") else 0
        for arg in node.args:
            noise |= arg.derived.noise
    label = data if isinstance(data, int | None) else [getattr(data, part, "") for part in ("name", "key", "law")]
    text = f"{node.op}{label}{[level.data.name for level in node.over]}"
    return _Derived(hash((crc32(text.encode()), *[arg.derived.digest for arg in node.args])), noise)


def digest(node: Node) -> int:
    return _derived(node).digest


def noise_of(*nodes: Node) -> int:
    mask = 0
    for node in nodes:
        mask |= _derived(node).noise
    return mask


def bit(key: str) -> int:
    if key not in _bits:
        with _registering:
            if key not in _bits:
                _keys.append(key)
                _bits[key] = len(_keys) - 1
    return 1 << _bits[key]


def keys_in(mask: int) -> list[str]:
    return sorted(_keys[place] for place, digit in enumerate(reversed(bin(mask))) if digit == "1")


def random_operands(node: Node) -> Sequence[Node]:
    return [arg for arg in node.args if arg.varies]


def random_nodes(roots: Iterable[Node]) -> list[Node]:
    return postorder([root for root in roots if root.varies], random_operands)


def draws_by_key(roots: Iterable[Node]) -> dict[str, list[Node]]:
    """The draws of each source, a draw after those in its shapes. Several draws of one source are coupled."""
    found: dict[str, list[Node]] = {}
    for node in random_nodes(roots):
        if node.op == "draw":
            found.setdefault(node.data.key, []).append(node)
    return found


def independent_groups(nodes: Iterable[Node]) -> list[list[Node]]:
    """The nodes, split into groups that share no noise."""
    groups: list[tuple[int, list[Node]]] = []
    seen = 0
    for node in nodes:
        mask, members = noise_of(node), [node]
        if mask & seen:
            for other_mask, others in [group for group in groups if group[0] & mask]:
                mask, members = mask | other_mask, others + members
            groups = [group for group in groups if not group[0] & mask]
        seen |= mask
        groups.append((mask, members))
    return [members for _, members in groups]
