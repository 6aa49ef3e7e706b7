name: revenue
description: Revenue per user, mostly zero and heavy-tailed. Treatment moves both who buys and how much they spend.
n: 2000

params:
  p0: {default: 0.1, min: 0, max: 1, doc: The conversion rate of the untreated}
  mu0: {default: 2, doc: The mean log spend of an untreated buyer}
  sigma: {default: 1, min: 0, doc: The standard deviation of log spend}
  dp: {default: 0.04, min: -1, max: 1, doc: The effect on the conversion rate}
  dmu: {default: 0.1, doc: The effect on log spend}

assignment:
  treat: Bernoulli(0.5)

latent:
  buys: Bernoulli(p0 + dp*treat)
  spend: exp(Normal(mu0 + dmu*treat, sigma))

outcomes:
  y: buys*spend

truth:
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 0.666673928830
