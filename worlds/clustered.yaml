name: clustered
description: A cluster-randomised trial. Rows of a cluster share a shock, so standard errors that ignore it are too small.
n: 50

params:
  n_g: {default: 10, min: 1, doc: The number of units in a cluster}
  ate: {default: 0, doc: The effect of treatment on every row}
  rho_u: {default: 0.5, min: 0, max: 1, doc: The intraclass correlation}

levels:
  g: n
  unit: {within: g, size: n_g}

assignment:
  treat per g: Complete(0.5)

latent:
  shock per g: Normal(0, sqrt(rho_u))

outcomes:
  y per unit: ate*treat + shock + Normal(0, sqrt(1 - rho_u))

roles:
  cluster: g
  unit: unit

truth:
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 0
