description: Distributions whose shape varies by row, which must be inverted for twins to move together.
n: 2000
covariates:
  x: Normal(0, 1)
latent:
  size: exp(1 + 0.3*x)
outcomes:
  cost: Gamma(size, scale=2)
  share: Beta(size, 3)
  visits: NegBinomial(size, 2)
  successes: Binomial(30, sigmoid(x))
  orders: Poisson(20*size)
