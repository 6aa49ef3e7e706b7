"""Simulates many truths in the same runs, so that the noise, and all else that they share, is computed once."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from lyra_dsl.ir import Chance, Lt, Node, const
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, postorder, unwrap
from lyra_dsl.library import Logit, Sigmoid
from lyra_dsl.oracle.crosscheck.direct import affordable, most_rows, simulator_for, terms_of, trial_from
from lyra_dsl.oracle.crosscheck.trial import CheckStage, TooLargeError, TooRareError, Trial
from lyra_dsl.oracle.estimate import Claim
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.question import means_in, numeric_functions
from lyra_dsl.oracle.rows.conditioning import is_discrete
from lyra_dsl.oracle.simulation.simulator import MOST_VALUES


def with_numbers(claim: Claim) -> Node | None:
    """The claim's root, with a number for each argument and inner truth. None unless it can be simulated."""
    numbers = {**claim.arguments, **claim.inner}
    if len(claim.curve.values) > 1 or not all(np.isfinite(own).all() for own in numbers.values()):
        return None
    (root,) = rewritten([claim.root], {node: const(float(own[0])) for node, own in numbers.items()})
    means = means_in(root)
    is_direct = all(is_discrete(variable) for mean in means for variable, _ in mean.given_pairs)
    return root if means and is_direct and not numeric_functions(root) else None


def kind_of(root: Node) -> Hashable:
    """Roots of one kind have the same rows, read others alike, and cost about as much, so the same runs suit them."""
    nodes = [node for node in postorder([root], dependencies) if node.varies]
    rows = frozenset(level.name for mean in means_in(root) for level in mean.rows.levels)
    return rows, frozenset(type(node) for node in nodes if not node.is_pointwise), (len(nodes) // 32).bit_length()


def _on_logits(pairs: Sequence[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """With `logit(u) < x` for `u < sigmoid(x)`, so that the twins of a coin share the costly part."""

    def finish(_: Node, new: Node) -> Node:
        if isinstance(new, Chance) and isinstance(link := unwrap(new.probability), Sigmoid) and link.varies:
            return Lt(Logit(new.uniform), link.x)
        return new

    nodes = rewritten([node for pair in pairs for node in pair], {}, finish=finish)
    return list(zip(nodes[::2], nodes[1::2], strict=True))


def simulate_together(
    roots: Sequence[Node], claims: Sequence[Claim], constants: Constants, stage: CheckStage
) -> list[Trial | None]:
    """A trial for each root, or None where its condition is too rare. The claims are all replayed, or none is.

    Each gets as many rows as the cheapest would have alone, so sharing lets no fault through.
    """
    terms = list(map(terms_of, roots))
    places = {pair: place for place, pair in enumerate(dict.fromkeys(pair for own in terms for pair in own))}
    nodes = [[node for pair in own for node in pair] for own in terms]
    cheapest = min(nodes, key=lambda own: len(postorder(own, dependencies)))
    rows, literal = most_rows(cheapest, stage, constants), claims[0].is_replayed
    alone = affordable(simulator_for(terms[nodes.index(cheapest)], constants, rows, stage, literal), stage)
    pairs = _on_logits(list(places))
    size = sum(it.varies for it in postorder([node for pair in pairs for node in pair], dependencies))
    joint = simulator_for(pairs, constants, min(rows, MOST_VALUES / size), stage, literal)
    runs_alone = len(stage.run_numbers(alone))
    numbers = range(max(math.ceil(runs_alone * alone.scale / joint.scale), stage.fewest_runs))
    if len(numbers) * joint.work > len(roots) * runs_alone * alone.work:
        raise TooLargeError("they share too little")
    sums = joint.totals(numbers)

    def trial(root: Node, claim: Claim, pairs: Sequence[tuple[Node, Node]]) -> Trial | None:
        try:
            return trial_from(root, constants, claim.curve, stage, joint, sums[:, [places[pair] for pair in pairs]])
        except TooRareError:
            return None

    return list(map(trial, roots, claims, terms))
