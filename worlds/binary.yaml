name: binary
description: A conversion flag with a logistic link. The ATE is a risk difference, not beta.
n: 2000

params:
  beta: {default: 0.5, doc: The effect on the log odds}
  a0: {default: -0.4, doc: The intercept on the log odds}
  d: {default: 3, min: 2, doc: The number of covariates}

covariates:
  x[0..d-1]: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

links:
  logit(p): a0 + 0.8*x[0] - 0.5*x[1] + beta*treat

outcomes:
  y: Bernoulli(p)

truth:
  ate: E[y(treat=1) - y(treat=0)]
  cate(x): E[y(treat=1) - y(treat=0)]
  risk_ratio: E[y(treat=1)] / E[y(treat=0)]
  logit_beta: beta

expect:
  ate: 0.104366477858
  risk_ratio: 1.2504968565
  logit_beta: 0.5
