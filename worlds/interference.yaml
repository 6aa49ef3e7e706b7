name: interference
description: Users compete for a market's limited supply, so a test by user overstates the effect of treating everyone.
n: 40

params:
  n_g: {default: 300, min: 1, doc: The number of users in a market}
  beta: {default: 0.6, doc: The effect on a user's log demand}
  cmax: {default: 0.62, min: 0, doc: The conversion rate at which a market saturates}
  sat: {default: 0.55, min: 0, doc: The scale of demand over which it saturates}
  design:
    default: cluster
    choices: [cluster, user]
    doc: Treat exactly half the markets, or toss a coin for each user

levels:
  g: n
  user: {within: g, size: n_g}

assignment:
  treat per user: market_arm if design == "cluster" else Bernoulli(0.5)

latent:
  market_arm per g: Complete(0.5)
  u: exp(beta*treat)    # a user's demand
  m: mean(u, by=g)      # the market's

outcomes:
  y per user: Bernoulli(min(1, cmax*(1 - exp(-m/sat))*u/m))

roles:
  cluster: g
  unit: user

truth:
  # Everyone treated against no one.
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 0.0780652890301
