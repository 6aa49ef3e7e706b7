name: regression_discontinuity
description: >-
  A sharp discontinuity: model 1 of Calonico, Cattaneo and Titiunik (2014), whose quintics are fitted to Lee's (2008)
  elections.
n: 500

params:
  sigma: {default: 0.1295, min: 0, doc: The standard deviation of the noise}

covariates:
  x: 2*Beta(2, 4) - 1

assignment:
  treat: x >= 0

latent:
  noise: Normal(0, sigma)

outcomes:
  y(treat=0): 0.48 + 1.27*x + 7.18*x^2 + 20.21*x^3 + 21.54*x^4 + 7.33*x^5 + noise
  y(treat=1): 0.52 + 0.84*x - 3.00*x^2 + 7.99*x^3 - 9.01*x^4 + 3.56*x^5 + noise

truth:
  cate(x): E[y(treat=1) - y(treat=0)]
  jump: cate(0)   # the only effect that the data identify
  att: E[y(treat=1) - y(treat=0) | treat == 1]

expect:
  jump: 0.04
  att: -1.90555555556
