description: The best scores are treated, and outcomes depend on the group's means.
n: 2000
covariates:
  group: DiscreteUniform(0, 49)
  score: Normal(0, 1)
assignment:
  treat: rank(score, by=all) > 0.7*n
outcomes:
  y: score - mean(score, by=group) + 0.5*mean(treat, by=group) + treat + Normal(0, 1)
