name: competing_risks
description: A drug that delays relapse but raises the hazard of death, which itself prevents relapse.
n: 2000

params:
  beta_relapse: {default: -0.5, doc: The effect on the log hazard of relapse}
  beta_death: {default: 0.3, doc: The effect on the log hazard of death}
  H: {default: 5, min: 0, doc: The years of follow-up}

covariates:
  x: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

latent:
  relapse: Exponential(rate=0.1*exp(0.5*x + beta_relapse*treat))
  death: Exponential(rate=0.05*exp(0.3*x + beta_death*treat))

outcomes:
  time: min(relapse, death, H)
  cause: 0 if min(relapse, death) > H else 1 if relapse < death else 2
  y: relapse < min(death, H)

truth:
  ate: E[y(treat=1) - y(treat=0)]
  incidence_gap(t): >-
    P[relapse(treat=1) < min(death(treat=1), t)] - P[relapse(treat=0) < min(death(treat=0), t)]
  death_gap: P[cause(treat=1) == 2] - P[cause(treat=0) == 2]
  # The effect on relapse if no one died during follow-up.
  direct: E[y(treat=1, death=H) - y(treat=0, death=H)]

expect:
  ate: -0.12756401175
  death_gap: 0.0748891931739
  direct: -0.129946068781
