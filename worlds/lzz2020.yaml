name: lzz2020
description: The logistic partially linear model of Liu, Zhang and Zhou (2021), as DoubleML documents it.
n: 500

params:
  dim_x: {default: 20, min: 13, doc: The number of covariates}
  alpha: {default: 0.5, doc: The effect of d on the log odds}
  balanced_r0: {default: true, doc: "If false, about nine outcomes in ten are ones"}
  treatment:
    default: continuous
    choices: [continuous, binary, binary_unbalanced]
    doc: A continuous d is a function of X alone, so it has no overlap
  variant:
    default: documented
    choices: [documented, doubleml]
    doc: The covariates as DoubleML documents them, or as its code (0.11.4) draws them

covariates:
  X[1..dim_x]: >-
    MVNormal(0, ar1(0.2, dim_x)) if variant == "documented"
    else clip(MVNormal(0, equicorrelated(0.2, dim_x)), -2, 2)

latent:
  a0: >-
    2/(1 + exp(X[1])) - 2/(1 + exp(X[2])) + sin(X[3]) + cos(X[4])
    + 0.5*(X[5] > 0) - 0.5*(X[6] > 0) + 0.2*X[7]*X[8] - 0.2*X[9]*X[10]
  r0: >-
    0.1*X[1]*X[2]*X[3] + 0.1*X[4]*X[5] + 0.1*X[6]^3 - 0.5*sin(X[7])^2 + 0.5*cos(X[8])
    + (1 if balanced_r0 else 4)/(1 + X[9]^2) - 1/(1 + exp(X[10]))
    + (0.25 if balanced_r0 else 1.5)*(X[11] > 0) - 0.25*(X[13] > 0)

assignment:
  d: >-
    a0 if treatment == "continuous"
    else Bernoulli(sigmoid(a0 - mean(a0, by=all))) if treatment == "binary"
    else Bernoulli(sigmoid(a0))

links:
  logit(p): alpha*d + r0

outcomes:
  y: Bernoulli(p)

truth:
  alpha: alpha
  ate: E[y(d=1) - y(d=0)]
  cate(X): E[y(d=1) - y(d=0)]
  prevalence: E[y]

expect:
  alpha: 0.5
  ate: 0.108794 +- 2e-6
  prevalence: 0.62248 +- 2e-5
