"""The oracle is deterministic and slow. To try it thousands of times, these vary its seeds and cut its budgets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from lyra_dsl.market.operations import Queue
from lyra_dsl.oracle import quantiles, solver
from lyra_dsl.oracle.crosscheck.checker import CrossChecker
from lyra_dsl.oracle.estimate import NOT_ASKED
from lyra_dsl.oracle.qmc import sobol
from lyra_dsl.oracle.quadrature import integration
from lyra_dsl.oracle.simulation import replay, simulator
from lyra_dsl.oracle.validity import assertions


@contextmanager
def budgets(share: float, simulation: float | None = None) -> Iterator[None]:
    """Allows that share of each work budget, or another for the two kinds of simulation."""
    with ExitStack() as stack:
        for method, part in ((integration, share), (sobol, simulation or share), (replay, simulation or share)):
            stack.enter_context(mock.patch.object(method, "WORK_BUDGET", part * method.WORK_BUDGET))
        yield


@contextmanager
def short_runs() -> Iterator[None]:
    with mock.patch.object(simulator, "ROWS_IN_A_RUN", simulator.ROWS_IN_A_RUN // 15):
        yield


@contextmanager
def short_side_work(share: float) -> Iterator[None]:
    """Cuts what `budgets` leaves whole: replays of queues, sampled quantiles, and the pilot for impossible values."""
    with ExitStack() as stack:
        for module, name in ((Queue, "work_budget"), (quantiles, "_WORK_BUDGET"), (assertions, "_PILOT_WORK")):
            stack.enter_context(mock.patch.object(module, name, share * getattr(module, name)))
        yield


@contextmanager
def unchecked() -> Iterator[None]:
    """Returns each derivation as it is, without holding it to plain simulation."""
    with mock.patch.object(CrossChecker, "check", lambda *_: NOT_ASKED):
        yield


@contextmanager
def reseeded(seed: int) -> Iterator[None]:
    with (
        mock.patch.object(solver, "NUMBERS_KEPT", 0 if seed else solver.NUMBERS_KEPT),
        mock.patch.object(sobol, "SEED", seed),
        mock.patch.object(simulator, "FIRST_SEED", simulator.FIRST_SEED + (seed << 20)),
    ):
        yield
