name: cluster_trial
description: A trial by clinic with a binary outcome, calibrated to a base rate and a risk difference.
n: 60

params:
  base_rate: {default: 0.2, min: 0, max: 1, doc: The risk of the untreated}
  lift: {default: 0.05, min: -1, max: 1, doc: The risk difference}
  clinic_sd: {default: 0.5, min: 0, doc: The standard deviation of the log odds between clinics}
  patients: {default: 30, min: 1, doc: The number of patients in a clinic}
  a0: {solve: "E[y(treat=0)] == base_rate"}
  beta: {solve: "E[y(treat=1) - y(treat=0)] == lift"}

levels:
  clinic: n
  patient: {within: clinic, size: patients}

covariates:
  x per patient: Normal(0, 1)

assignment:
  treat per clinic: Complete(0.5)

latent:
  quality per clinic: Normal(0, clinic_sd)

outcomes:
  y per patient: Bernoulli(sigmoid(a0 + quality + 0.8*x + beta*treat))

roles:
  unit: patient
  cluster: clinic

truth:
  ate: E[y(treat=1) - y(treat=0)]
  intercept: a0
  log_odds_ratio: beta

expect:
  ate: 0.05
  intercept: -1.62354891465
  log_odds_ratio: 0.329932228465
