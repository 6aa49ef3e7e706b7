name: kang_schafer
description: >-
  Kang and Schafer (2007). Estimate a mean when half the outcomes are missing, and the covariates that would make
  both working models right are seen only through nonlinear transforms.
n: 1000

latent:
  z[1..4]: Normal(0, 1)
  outcome: 210 + dot([27.4, 13.7, 13.7, 13.7], z) + Normal(0, 1)

covariates:
  x1: exp(z[1]/2)
  x2: 10 + z[2]/(1 + exp(z[1]))
  x3: (0.6 + z[1]*z[3]/25)^3
  x4: (20 + z[2] + z[4])^2

links:
  logit(p): dot([-1, 0.5, -0.25, -0.1], z)

assignment:
  responds: Bernoulli(p)

outcomes:
  y: outcome if responds else missing

truth:
  overall: E[outcome]
  respondents: E[outcome | responds == 1]
  others: E[outcome | responds == 0]

expect:
  overall: 210
  respondents: 199.997863603
  others: 220.002136397
