name: santanna_zhao
description: >-
  Sant'Anna and Zhao (2020). Two-period difference in differences, where trends are parallel only given the covariates.
  The outcome y is the change between the periods.
n: 1000

params:
  dgp_type:
    default: 1
    choices: [1, 2, 3, 4]
    doc: Which models are linear in the observed Z. 1 is both, 2 the outcome's, 3 the propensity's and 4 neither
  xi: {default: 0.75, doc: How strongly the covariates drive treatment}
  effect: {default: 0, doc: The effect in the second period}
  centre[j in 1..4]: E[raw[j]]
  scale[j in 1..4]: sqrt(Var[raw[j]])

latent:
  X[1..4]: Normal(0, 1)
  # The fourth transform follows DoubleML. The authors' simulation script has X[1] where this has X[2].
  raw[1..4]: "[exp(X[1]/2), 10 + X[2]/(1 + exp(X[1])), (0.6 + X[1]*X[3]/25)^3, (20 + X[2] + X[4])^2]"
  W_reg[1..4]: Z if dgp_type <= 2 else X
  W_ps[1..4]: Z if dgp_type == 1 or dgp_type == 3 else X
  f_reg: 210 + dot([27.4, 13.7, 13.7, 13.7], W_reg)
  # The fixed effect is drawn given the group that a unit is really in, so it must not follow the twin.
  fixed: Normal(actual(d)*f_reg, 1)

covariates:
  Z[1..4]: (raw - centre)/scale

assignment:
  d: Bernoulli(sigmoid(xi*dot([-1, 0.5, -0.25, -0.1], W_ps)))

outcomes:
  y_pre: f_reg + fixed + Normal(0, 1)
  y_post(d=0): 2*f_reg + fixed + Normal(0, 1)
  y_post(d=1): 2*f_reg + fixed + effect + Normal(0, 1)
  y: y_post - y_pre

roles:
  pre: y_pre

truth:
  att: E[y(d=1) - y(d=0) | d == 1]
  naive: E[y | d == 1] - E[y | d == 0]

expect:
  att: 0
  naive: -12.1772852226
