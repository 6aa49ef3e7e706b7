description: Two hundred independent covariates and a hundred correlated ones.
n: 2000
params:
  b[j in 1..200]: 1/j
  c[j in 1..100]: 1/j^2
covariates:
  x[1..200]: Normal(0, 1)
  w[1..100]: MVNormal(0, equicorrelated(0.3, 100))
assignment:
  treat: Bernoulli(sigmoid(dot(c, w)))
outcomes:
  y: dot(b, x) + treat + Normal(0, 1)
