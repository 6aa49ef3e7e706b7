name: dropout
description: A trial of three visits in which patients who are doing badly leave, so completers understate the effect.
n: 500

params:
  gain: {default: 0.5, doc: The effect that each visit adds}
  selection: {default: 0.8, doc: The effect of the last score on the log odds of staying}

levels:
  patient: n
  visit: {size: 3, ordered: true, first: 1}

assignment:
  treat per patient: Bernoulli(0.5)

latent:
  health per patient: Normal(0, 1)
  score per patient, visit: health + gain*visit*treat + Normal(0, 1)
  stays per patient, visit: 1 if visit == 1 else Bernoulli(sigmoid(1.5 + selection*lag(score, default=0)))

outcomes:
  present per patient, visit: stays*lag(present, default=1)
  y: score if present else missing

roles:
  unit: patient
  time: visit
  cluster: patient

truth:
  ate: E[score(treat=1) - score(treat=0) | visit == 3]
  completers: >-
    E[score | treat == 1 and present == 1 and visit == 3] - E[score | treat == 0 and present == 1 and visit == 3]
  retention: P[present == 1 | visit == 3]

expect:
  ate: 1.5
  completers: 1.41526290912
  retention: 0.665552741511
