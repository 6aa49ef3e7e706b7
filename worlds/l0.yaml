name: l0
description: A randomised trial with a constant effect, normal noise and no covariates.
n: 2000

params:
  ate: {default: 2, doc: The effect of treatment on every row}
  mu: {default: 10, doc: The mean of the untreated}
  sigma: {default: 5, min: 0, doc: The standard deviation of the noise}
  p_treat: {default: 0.5, min: 0, max: 1, doc: The chance of being treated}

assignment:
  treat: Bernoulli(p_treat)

outcomes:
  y: mu + ate*treat + Normal(0, sigma)

truth:
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 2
