name: l1
description: Covariates that drive the outcome, with dials for confounding, nonlinearity and heterogeneous effects.
n: 2000

params:
  d: {default: 5, min: 3, doc: The number of covariates}
  ate: {default: 2, doc: The average effect}
  sigma: {default: 1, min: 0, doc: The standard deviation of the noise}
  confounding: {default: 0, doc: How strongly the covariates drive treatment; 0 is a fair coin}
  nonlinear: {default: false, doc: Whether the baseline is nonlinear in the covariates}
  het: {default: 0, doc: The slope of the effect in x0}

covariates:
  x[0..d-1]: Normal(0, 1)

latent:
  baseline: >-
    2*sin(1.5*x[0]) + x[1]^2 + 1.5*x[0]*x[1] if nonlinear
    else 1.2*x[0] - 0.8*x[1] + 0.5*x[2]

assignment:
  treat: Bernoulli(sigmoid(confounding*(x[0] + x[1]^2 - 1)))

outcomes:
  y(treat=0): baseline + Normal(0, sigma)
  y(treat=1): y(treat=0) + ate + het*x[0]

truth:
  ate: E[y(treat=1) - y(treat=0)]
  att: E[y(treat=1) - y(treat=0) | treat == 1]
  cate(x): E[y(treat=1) - y(treat=0)]
  propensity(x): P[treat == 1]
  naive: E[y | treat == 1] - E[y | treat == 0]

expect:
  ate: 2
  att: 2
  naive: 2
