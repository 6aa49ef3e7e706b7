description: Twelve arms of equal size.
n: 2000
params:
  effect[k in 0..11]: 0.05*k
  shares[k in 0..11]: 1/12
covariates:
  x: Normal(0, 1)
assignment:
  arm: Complete(shares)
outcomes:
  y: Bernoulli(sigmoid(x + effect[arm]))
