import operator
import weakref
from concurrent.futures import ThreadPoolExecutor
from random import Random

from lyra_dsl.ir import Add, Ceil, Feedback, Function, Kind, Lag, Level, LevelId, Min, Mul, Parameter, const
from lyra_dsl.ir.interning import Interned
from lyra_dsl.ir.walk import dependencies, find, postorder
from lyra_dsl.library import Exp, Log, Sin, Tanh

X = Parameter("x")


def test_a_node_is_the_one_asked_for_though_dead_ones_had_its_operands_addresses():
    for k in range(10_000):
        node = Exp(X + k)
        assert node.args[0].args == (X, const(k))
        assert Exp(X + k) is node


def test_a_node_dies_with_its_last_user():
    watched = weakref.ref(Exp(X + 12345))
    assert watched() is None


def test_dead_entries_do_not_pile_up():
    table = Interned(operator.eq)
    kept = table.add("kept", {1})
    for key in range(50_000):
        table.add(key, {key})
    assert len(table.entries) < 5_000
    assert table.add("kept", {1}) is kept


def test_objects_that_share_a_key_stay_apart_and_outlive_each_other():
    table = Interned(operator.eq)
    first, second = table.add(0, {1}), table.add(0, {2})
    assert (first, second) == ({1}, {2})
    del first
    for key in range(1, 10_000):
        table.add(key, {key})
    assert table.add(0, {2}) is second
    assert hash(-1) == hash(-2)
    levels = [Level("time", 0, X, first=first) for first in (-1, -2, -1, -2)]
    assert [level.first for level in levels] == [-1, -2, -1, -2]
    assert levels[:2] == levels[2:]


def test_threads_agree_on_each_node():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: [Sin(X * k) for k in range(5_000)], range(4))
    assert all(nodes == first for nodes in others)


def test_find_agrees_with_a_full_walk():
    random, nodes = Random(0), [X, const(2)]
    for _ in range(300):
        op, arity = random.choice([(Add, 2), (Mul, 2)] * 10 + [(Exp, 1), (Min, 2)])
        nodes.append(op(*random.choices(nodes, k=arity)))
    for root in nodes:
        for op in (Exp, Min, Parameter, Log, Function):
            assert find(op, [root]) == [node for node in postorder([root]) if isinstance(node, op)]


def test_find_sees_through_a_cycle_and_into_the_size_of_a_level():
    level = Level("t", 0, Ceil(X), ordered=True)
    alias = Feedback("y", Kind.REAL, [level])
    earlier = Lag(alias, const(0), 1, level)
    alias.target = Tanh(earlier)
    assert find(Tanh, [earlier], dependencies) == [alias.target]
    assert find(Ceil, [LevelId(level)], dependencies) == [level.args[0]]


def test_small_numbers_sort_apart():
    assert len({const(number).digest for number in range(-9, 10)}) == 19
