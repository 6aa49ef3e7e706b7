"""The marketplace as anyone would first write it: a Python loop over days, users and turns.

It shares no code with the product. The tests feed it the product's noise, and the benchmark times it.
"""

from dataclasses import dataclass

import numpy as np

_WORD = 2**64 - 1


def turn_uniform(word, turn):
    """Output `turn` of SplitMix64 seeded with `word`."""
    bits = (word + (turn + 1) * 0x9E3779B97F4A7C15) & _WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _WORD
    return ((bits ^ bits >> 31) >> 11) / 2**53


def in_queue_order(words, waiting):
    return sorted(waiting, key=lambda who: int(words[who]) >> 32)


def take_turns(word, turns, utility, limits, cost, stock, listed):
    """One chooser's (option, probability) pairs. `stock` is spent in place.

    `limits` holds (effort, allowance) pairs. A turn's uniform runs through the options as `listed`, and then "stop".
    """
    picks, done = [], np.zeros(len(utility), bool)
    left = [allowance for _, allowance in limits]
    for turn in range(turns):
        is_open = ~done & (cost <= stock)
        for (effort, _), room in zip(limits, left, strict=True):
            is_open &= effort <= room
        candidates = listed[is_open[listed]]
        utilities = np.append(utility[candidates], 0.0)
        weights = np.exp(utilities - utilities.max())
        chances = weights / weights.sum()
        place = np.searchsorted(np.cumsum(chances), turn_uniform(word, turn), side="right")
        if place >= len(candidates):
            break
        option = candidates[place]
        picks.append((option, chances[place]))
        done[option] = True
        stock[option] -= cost[option]
        left = [room - effort[option] for (effort, _), room in zip(limits, left, strict=True)]
    return picks


@dataclass
class Users:
    arrival: np.ndarray
    treat: np.ndarray
    allowance: np.ndarray
    sensitivity: np.ndarray
    taste: np.ndarray
    hazard: np.ndarray
    geo_effect: np.ndarray


def draw_users(rng, n, days, share=0.5):
    arrival = np.repeat(np.arange(days), [n] + [round(n / 75)] * (days - 1))
    size = len(arrival)
    return Users(
        arrival,
        rng.random(size) < share,
        rng.lognormal(0, 0.6, size),
        rng.gamma(2, 0.5, size),
        rng.dirichlet(np.ones(5), size),
        rng.beta(1.5, 30, size),
        rng.normal(0, 0.5, 120)[rng.integers(120, size=size)],
    )


def fresh_noise(rng, users, days):
    size = len(users.arrival)
    return ((rng.integers(2**64, size=size, dtype=np.uint64), rng.random(size)) for _ in range(days))


def play(params, n, users, noise):
    """The events, as (user, day, offer, reward, margin, probability), and whether each user was active on each day.

    `params` are those of worlds/marketplace.yaml. `noise` yields each day's words for choosing and uniforms for churn.
    """
    advertiser, category, payout, effort, budget = (
        np.array(params[name]) for name in ("advertisers", "categories", "payouts", "efforts", "budgets")
    )
    category, listed = category.astype(int), np.argsort(effort, kind="stable")
    split = params["design"] == "budget_split"
    portions = [1 - users.treat.mean(), users.treat.mean()] if split else [1.0]
    full = np.outer(portions, budget * params["budget_scale"] * n / 60000)
    stock, memory, gone = full.copy(), np.zeros(len(users.arrival)), np.zeros(len(users.arrival), bool)
    events, activity = [], []
    for day, (words, lots) in enumerate(noise):
        if params["refill"]:
            stock = full.copy()
        active = (users.arrival <= day) & ~gone
        activity.append(active)
        for user in in_queue_order(words, np.flatnonzero(active).tolist()):
            reward = payout * (0.7 + params["lever"] * users.treat[user] * (advertiser == 0))
            utility = (
                users.sensitivity[user] * reward
                - 0.8 * effort
                + 0.6 * users.taste[user, category]
                + users.geo_effect[user]
            )
            limits, pool = [(effort, users.allowance[user])], int(split and users.treat[user])
            earned = 0.0
            for offer, chance in take_turns(int(words[user]), 8, utility, limits, payout, stock[pool], listed):
                events.append((user, day, offer, reward[offer], payout[offer] - reward[offer], chance))
                earned += reward[offer]
            memory[user] = 0.5 * memory[user] + earned
            gone[user] = lots[user] < users.hazard[user] * (1 - params["protection"] * np.tanh(memory[user]))
    return events, np.array(activity).T
