import re

import pytest

import lyra_dsl
from lyra_dsl import WorldError

MARKET = """levels:
  user: 50
  day: {size: 3, ordered: true}
  item: 4
  arm: 2
  pick:
    choose: item
    within: [user, day]
    utility: taste*item
    stock: 5
latent:
  taste per user: Normal(0, 1)
outcomes:
  y: count(pick, by=user)
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("stock: 5", "stock: -5", 10, "`stock` must be at least 0, but is -5"),
        ("stock: 5", "stock: 5 - item*day", 10, "`stock` must be at least 0, but is -1"),
        ("stock: 5", "stock: 5*arm", 10, "it isn't clear which a chooser draws on"),
        ("stock: 5", "pool: user % 2", 10, "`stock` has none"),
        ("stock: 5", "pool: user\n    stock: arm", 10, "one of those of `arm`, but is 2"),
        ("stock: 5", "cost: taste", 10, "`cost` must be finite and at least 0"),
        ("stock: 5", "effort: taste*item", 10, "`effort` must be finite and at least 0"),
        ("stock: 5", "allowance: item", 10, "`allowance` may vary over `user` and `day`"),
        ("stock: 5", "allowance: [1, 2]", 10, "`effort` lists 1 and `allowance` lists 2"),
        ("stock: 5", "turns: 1.5", 10, "`turns` must be a whole number"),
        ("stock: 5", "when: taste", 10, "a condition must be 0 or 1"),
        ("stock: 5", "size: 5", 10, "takes no `size`"),
        ("stock: 5", "stok: 5", 10, "unknown key `stok`"),
        ("stock: 5", "stock: pick.left", 6, "cycle"),
        ("taste*item", "taste*item*inf", 9, "`utility` must be finite"),
        ("taste*item", "-inf", 9, "`utility` must be finite"),
        ("taste*item", "exp(1000*taste*item)", 9, "must be finite"),
        ("taste*item", "log(taste + item*day)", 9, "the argument of `log`"),
        ("taste*item", "arm", 9, "varies over `arm`"),
        ("    utility: taste*item\n", "", 6, "needs the `utility`"),
        ("    within: [user, day]\n", "", 6, "needs `within`"),
        ("choose: item", "choose: items", 7, "`items` is not a level"),
        ("choose: item", "choose: day", 7, "the options can't be those of `day`"),
        ("choose: item", "size: 2", 9, "belongs to a level with `choose`"),
    ],
)
def test_a_bad_market_is_one_located_error(old, new, line, message):
    with pytest.raises(WorldError) as caught:
        lyra_dsl.loads(MARKET.replace(old, new)).sample()
    (found,) = caught.value.diagnostics
    assert message in found.message
    assert found.span.line == line


@pytest.mark.slow
def test_a_negative_budget_in_the_marketplace_is_refused_by_sample_and_truth():
    world = lyra_dsl.load("marketplace", days=2, budgets=[-60000] + [100] * 49)
    for ask in (lambda: world.sample(100), lambda: world.ground_truth(n=100).ate):
        with pytest.raises(WorldError, match=r"marketplace.yaml:\d+:.*`stock` must be at least 0, but is -100"):
            ask()


def test_the_number_of_picks_cannot_be_set():
    with pytest.raises(WorldError, match=re.escape("`pick.count` can't be set")):
        lyra_dsl.loads(MARKET).sample(do={"pick.count": 1}, rows="pick", include=["pick.option"])


@pytest.mark.parametrize("stock", ["Pareto(0.8, 1)", "inf"])
def test_a_stock_without_a_mean_leaves_none(stock):
    world = lyra_dsl.loads(MARKET.replace("stock: 5", f"stock: {stock}"))
    with pytest.raises(WorldError):
        world.ground_truth().eval("E[pick.left]")
