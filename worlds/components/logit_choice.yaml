description: >-
  In each period the choosers go in a fresh random order. Each picks by multinomial logit, turn after turn, among
  stopping and the options that are still open.

inputs:
  chooser: The level of those who choose
  period: The ordered level
  option: The level of what they choose from
  utility: An option's utility, where that of stopping is 0
  active: {default: true, doc: Whether a chooser takes part in a period}
  turns: {default: 1, doc: The most picks that a chooser makes in a period}
  effort: {default: 0, doc: What a pick takes from the chooser's allowance}
  allowance: {default: inf, doc: What a chooser can spend in a period}
  cost: {default: 1, doc: What a pick takes from the option's stock}
  stock: {default: inf, doc: What an option has at the start of a period}
  pool: {default: 0, doc: "Which part of the stock a chooser draws on, where it is split"}

levels:
  pick:
    choose: option
    within: [chooser, period]
    when: active
    turns: turns
    utility: utility
    effort: effort
    allowance: allowance
    cost: cost
    stock: stock
    pool: pool

latent:
  chosen: pick.option
  turn: pick.turn
  probability: pick.probability
  picks: pick.count
  left: pick.left

outputs:
  pick: The level of the picks
  chosen: The option picked
  turn: The turn of the pick, from 0
  probability: The probability that the pick had
  picks: The number of a chooser's picks in a period
  left: The stock at the end of a period
