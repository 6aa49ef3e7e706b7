name: count
description: A Poisson count with a log link. The ATE is a rate difference; the rate ratio is exp(beta).
n: 2000

params:
  beta: {default: 0.15, doc: The effect on the log rate}
  a0: {default: 0.7, doc: The intercept on the log rate}
  d: {default: 3, min: 1, doc: The number of covariates}

covariates:
  x[0..d-1]: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

links:
  log(rate): a0 + 0.5*x[0] + beta*treat

outcomes:
  y: Poisson(rate)

truth:
  ate: E[y(treat=1) - y(treat=0)]
  cate(x): E[y(treat=1) - y(treat=0)]
  rate_difference: E[y(treat=1)] - E[y(treat=0)]
  rate_ratio: E[y(treat=1)] / E[y(treat=0)]

expect:
  ate: 0.369286445653
  rate_difference: 0.369286445653
  rate_ratio: 1.16183424273
