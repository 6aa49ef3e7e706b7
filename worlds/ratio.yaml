name: ratio
description: Conversions per session, where users are randomised but sessions are counted.
n: 2000

params:
  cr0: {default: 0.2, min: 0, max: 1, doc: The conversion rate of an untreated session}
  dcr: {default: 0.02, min: -1, max: 1, doc: The effect on that rate}
  lam_sessions: {default: 4, min: 0, doc: The mean number of sessions after a user's first}
  user_sigma: {default: 0, min: 0, doc: The standard deviation of the rate between users}

assignment:
  treat: Bernoulli(0.5)

latent:
  rate: clip(cr0 + dcr*treat + Normal(0, user_sigma), 0.001, 0.999)

outcomes:
  sessions: 1 + Poisson(lam_sessions)
  conversions: Binomial(sessions, rate)
  y: conversions/sessions

roles:
  numerator: conversions
  denominator: sessions

truth:
  # Smaller than dcr once user_sigma is large enough for the clip to bite.
  ate: E[conversions(treat=1)]/E[sessions(treat=1)] - E[conversions(treat=0)]/E[sessions(treat=0)]

expect:
  ate: 0.02
