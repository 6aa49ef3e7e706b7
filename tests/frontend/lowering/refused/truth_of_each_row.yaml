# says: one value for all rows
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: Normal(0, 1)
truth:
  f(treat): E[y]
  g: E[f(treat)]  # <-
