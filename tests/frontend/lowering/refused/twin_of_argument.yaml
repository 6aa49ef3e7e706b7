# says: `v` is an argument
functions:
  gain(v): v(treat=1) - v(treat=0)  # <-
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: gain(treat)
