description: Every discrete distribution that needs no level, with constant arguments.
n: 2000
covariates:
  coin: Bernoulli(0.3)
  binomial: Binomial(20, 0.3)
  poisson: Poisson(3)
  busy: Poisson(200)
  overdispersed: NegBinomial(4, 2)
  die: DiscreteUniform(1, 6)
  category: Categorical([0.4, 0.3, 0.2, 0.1])
  complete: Complete(0.5)
