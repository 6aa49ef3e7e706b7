name: revenue_prepost
description: The revenue world, with each user's spend in an earlier, untreated period as a covariate.
n: 2000

params:
  p0: {default: 0.1, min: 0, max: 1, doc: The conversion rate of the untreated}
  mu0: {default: 2, doc: The mean log spend of an untreated buyer}
  sigma: {default: 1, min: 0, doc: The standard deviation of log spend}
  dp: {default: 0.04, min: -1, max: 1, doc: The effect on the conversion rate}
  dmu: {default: 0.1, doc: The effect on log spend}
  rho: {default: 0.8, min: -1, max: 1, doc: The correlation of each normal score between the periods}

latent:
  # Each score is standard normal in both periods, so y has the same distribution at every rho.
  buy_score_pre: Normal(0, 1)
  buy_score: Normal(rho*buy_score_pre, sqrt(1 - rho^2))
  spend_score_pre: Normal(0, 1)
  spend_score: Normal(rho*spend_score_pre, sqrt(1 - rho^2))
  bought_pre: buy_score_pre < quantile(Normal(0, 1), p0)
  buys: buy_score < quantile(Normal(0, 1), p0 + dp*treat)

covariates:
  x_pre: bought_pre*exp(mu0 + sigma*spend_score_pre)

assignment:
  treat: Bernoulli(0.5)

outcomes:
  y: buys*exp(mu0 + dmu*treat + sigma*spend_score)

roles:
  pre: x_pre

truth:
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 0.666673928830
