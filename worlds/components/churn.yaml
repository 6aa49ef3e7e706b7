description: Members leave for good, less often while they remember recent rewards.

params:
  protection: {default: 0, min: 0, max: 1, doc: The share of the hazard that rewards can remove}
  decay: {default: 0.5, min: 0, max: 1, doc: The share of a memory that lasts to the next period}

inputs:
  member: The level of the members
  period: The ordered level
  hazard: The probability of leaving after a period, with no rewards in memory
  arrival: {default: 0, doc: The period in which a member arrives}
  rewards: {default: 0, doc: What a member earns in a period}

latent:
  active per member, period: period == arrival or lag(stays, default=false)
  memory per member, period: decay*lag(memory, default=0) + rewards
  leaves per member, period: active and Bernoulli(hazard*(1 - protection*tanh(memory)))
  stays per member, period: active and not leaves
  active_periods: sum(active, by=member)
  retained: sum(leaves, by=member) == 0

outputs:
  active: Whether a member is there in a period
  leaves: Whether the member leaves after it
  stays: Whether the member is still there after it
  active_periods: The number of periods in which a member is active
  retained: Whether a member never leaves
