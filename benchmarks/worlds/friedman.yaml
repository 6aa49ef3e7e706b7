description: Friedman's nonlinear surface, with three arms and noise that grows with a covariate.
n: 2000
params:
  effect: [0, 0.5, 1.5]
covariates:
  x[1..10]: Uniform(0, 1)
assignment:
  arm: Categorical([0.5, 0.25, 0.25])
outcomes:
  y: 10*sin(pi*x[1]*x[2]) + 20*(x[3] - 0.5)^2 + 10*x[4] + 5*x[5] + effect[arm]*x[6] + Normal(0, 1 + x[7])
