description: The top fifth of each group is treated.
n: 2000
covariates:
  group: DiscreteUniform(0, 49)
  score: Normal(0, 1)
assignment:
  treat: score > percentile(score, 0.8, by=group)
outcomes:
  y: score/sd(score, by=group) + treat + Normal(0, 1)
