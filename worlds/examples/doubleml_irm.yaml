name: doubleml_irm
description: The interactive model of DoubleML's make_irm_data, after Belloni and others (2017). Those who gain most select in.
n: 500

params:
  dim_x: {default: 20, min: 1, doc: The number of covariates}
  theta: {default: 0, doc: The average effect}
  R2_d: {default: 0.5, min: 0, max: 0.99, doc: The covariates' share of the variance behind d}
  R2_y: {default: 0.5, min: 0, max: 0.99, doc: Their share of the variance of the treated outcome}
  b[j in 1..dim_x]: 1/j^2
  spread: sqrt(dot(b, dot(ar1(0.5, dim_x), b)))

covariates:
  X[1..dim_x]: MVNormal(0, ar1(0.5, dim_x))

latent:
  index: dot(b, X)/spread

assignment:
  d: Bernoulli(sigmoid(sqrt(pi^2/3*R2_d/(1 - R2_d))*index))

outcomes:
  y: d*(theta + sqrt(R2_y/(1 - R2_y))*index) + Normal(0, 1)

truth:
  ate: E[y(d=1) - y(d=0)]
  att: E[y(d=1) - y(d=0) | d == 1]
  cate(X): E[y(d=1) - y(d=0)]

expect:
  ate: 0
  att: 0.581296177603
