name: doubleml_iivm
description: A weak binary instrument, as in DoubleML's make_iivm_data, after Farbmacher, Guber and Klaassen (2020).
n: 500

params:
  dim_x: {default: 20, min: 1, doc: The number of covariates}
  theta: {default: 1, doc: The effect of treatment on every row}
  alpha_x: {default: 0.2, min: 0, doc: The strength of the instrument}
  b[j in 1..dim_x]: 1/j^2

covariates:
  X[1..dim_x]: MVNormal(0, ar1(0.5, dim_x))

latent:
  v: Normal(0, 1)
  u: Normal(0.3*v, sqrt(1 - 0.3^2))

assignment:
  z: Bernoulli(0.5)
  d: alpha_x*z + v > 0

outcomes:
  y: theta*d + dot(b, X) + u

roles:
  treatment: d
  instrument: z

truth:
  late: E[y(d=1) - y(d=0) | d(z=1) > d(z=0)]
  compliers: P[d(z=1) > d(z=0)]
  naive: E[y | d == 1] - E[y | d == 0]

expect:
  late: 1
  compliers: 0.0792597094391
  naive: 1.47698746834
