name: callaway_santanna
description: >-
  Staggered adoption with group-time effects that grow with exposure, after Callaway and Sant'Anna (2021). It follows
  DoubleML's version, but shows the covariates untransformed and does not clip the propensities.
n: 1000

params:
  xi: {default: 0.75, doc: How strongly the covariates drive the time of adoption}
  het: {default: 0.1, doc: The slope of the effect in X1}

levels:
  unit: n
  period: {size: 5, ordered: true}

covariates:
  X[1..4] per unit: Normal(0, 1)

latent:
  # Cohorts 0, 1 and 2 adopt in periods 2, 3 and 4. Cohort 3 never does.
  odds[g in 0..3]: exp(xi*(1 - g/4)*dot([-1, 0.5, -0.25, -0.2], X))
  chance[0..3]: odds/sum(odds)
  cohort per unit: Categorical(chance)
  eta per unit: Normal(cohort, 1)
  trend: 210 + period + (period + 1)/5*dot([27.4, 13.7, 13.7, 13.7], X)
  exposure: max(period - G + 1, 0)

assignment:
  G: 2 + cohort if cohort < 3 else 1000000
  post: period >= G

outcomes:
  y per unit, period: trend + eta + post*exposure*(1 + het*X[1]) + Normal(0, 1)

roles:
  treatment: post
  unit: unit
  time: period
  cluster: unit

truth:
  att: E[y(post=1) - y(post=0) | post == 1]
  att_gt(G, period): E[y(post=1) - y(post=0)]
  event_study(e): E[y(post=1) - y(post=0) | period - G == e]
  att_2_4: att_gt(2, 4)
  att_3_3: att_gt(3, 3)
  on_impact: event_study(0)

expect:
  att: 1.64407203118
  att_2_4: 2.92019542641
  att_3_3: 0.991133315119
  on_impact: 0.990865013466
