description: Every continuous distribution, with constant arguments.
n: 2000
covariates:
  normal: Normal(1, 2)
  lognormal: LogNormal(0, 0.5)
  uniform: Uniform(-1, 3)
  exponential: Exponential(rate=2)
  gamma: Gamma(2.5, scale=2)
  beta: Beta(2, 5)
  student: StudentT(5)
  weibull: Weibull(1.5, 10)
  logistic: Logistic(0, 1)
  gumbel: Gumbel(0, 1)
  laplace: Laplace(0, 1)
  pareto: Pareto(3, 1)
  truncated: TruncNormal(0, 1, -1, 2)
  pair[0..1]: MVNormal(0, ar1(0.5, 2))
  share[0..2]: Dirichlet([1, 2, 3])
