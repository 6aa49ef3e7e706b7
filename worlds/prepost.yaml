name: prepost
description: An outcome correlated with its own pre-period value, which is what CUPED exploits.
n: 2000

params:
  ate: {default: 0.3, doc: The effect of treatment on every row}
  rho: {default: 0.7, min: -1, max: 1, doc: The correlation of x_pre and the untreated outcome}
  mu: {default: 5, doc: The mean of the untreated}

covariates:
  x_pre: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

outcomes:
  y: mu + rho*x_pre + ate*treat + Normal(0, sqrt(1 - rho^2))

roles:
  pre: x_pre

truth:
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 0.3
