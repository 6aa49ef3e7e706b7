name: novelty
description: A feature whose effect fades as each user gets used to it, so a short test overstates what will last.
n: 500

params:
  days: {default: 28, min: 7, doc: The length of the test}
  lasting: {default: 0.1, doc: The effect that remains}
  novelty: {default: 0.5, doc: The extra effect on a user's first day}
  half_life: {default: 3, min: 0, doc: The days in which the extra effect halves}

levels:
  user: n
  day: {size: days, ordered: true}

covariates:
  joined per user: DiscreteUniform(0, 6)

assignment:
  treat per user: Bernoulli(0.5)

latent:
  habit per user: Normal(5, 1)
  lift: lasting + novelty*0.5^((day - joined)/half_life)

outcomes:
  y per user, day: habit + lift*treat + Normal(0, 1)

keep: day >= joined

roles:
  unit: user
  time: day
  cluster: user

truth:
  ate: E[y(treat=1) - y(treat=0) | day >= joined]
  effect(day): E[y(treat=1) - y(treat=0) | day >= joined]
  day_three: effect(3)
  long_run: lasting

expect:
  ate: 0.196612764858
  day_three: 0.465457631366
  long_run: 0.1
