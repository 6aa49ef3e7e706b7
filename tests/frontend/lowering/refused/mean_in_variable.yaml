# says: belongs in `truth` or `params`
# says: by=all
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: treat - E[treat]  # <-
