description: Budgets that refill in each period or last the whole run, and may be split between two arms.

params:
  refill: {default: true, doc: Whether each period starts with the whole budget}
  split: {default: false, doc: Whether each arm has a part of the budget in proportion to its members}

inputs:
  member: The level of those who spend
  period: The ordered level
  option: The level of what they spend on
  budget: An option's budget
  left: The stock at the end of a period
  treat: {default: 0, doc: "A member's arm, 0 or 1"}

levels:
  arm: 2 if split else 1

latent:
  pool per member: treat if split else 0
  portion per arm: mean(pool == arm, by=arm)
  stock per option, period, arm: budget*portion if refill else lag(left, default=budget*portion)

outputs:
  stock: What each arm can spend on an option at the start of a period
  pool: The arm whose stock a member draws on
