name: survival
description: Time to churn under proportional hazards, censored at a horizon. The outcome is retention on one day.
n: 2000

params:
  beta: {default: 0.4, doc: The fall in the log hazard under treatment}
  lam0: {default: 0.05, min: 0, doc: The baseline hazard per day}
  H: {default: 60, min: 0, doc: The day on which follow-up ends}
  day: {default: 30, min: 0, doc: The day on which retention is read}
  d: {default: 2, min: 1, doc: The number of covariates}

covariates:
  x[0..d-1]: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

latent:
  T: Exponential(rate=lam0*exp(0.3*x[0] - beta*treat))

outcomes:
  time: min(T, H)
  event: T <= H
  y: T > day

truth:
  ate: E[y(treat=1) - y(treat=0)]
  cate(x): E[y(treat=1) - y(treat=0)]
  hazard_ratio: exp(-beta)
  survival_gap(t): P[T(treat=1) > t] - P[T(treat=0) > t]
  rmst_gap: E[time(treat=1) - time(treat=0)]

expect:
  ate: 0.135854253737
  hazard_ratio: 0.670320046036
  rmst_gap: 6.61454319769
