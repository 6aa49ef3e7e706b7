name: funnel
description: Click, then convert, then spend. Treatment leaves clicks alone and moves the two later stages.
n: 2000

params:
  d_cvr: {default: 0.03, min: -1, max: 1, doc: The effect on a clicker's chance of converting}
  d_logrev: {default: 0.12, doc: The effect on log spend}
  sigma: {default: 1, min: 0, doc: The standard deviation of log spend}
  d: {default: 3, min: 2, doc: The number of hidden traits}

latent:
  x[0..d-1]: Normal(0, 1)

assignment:
  treat: Bernoulli(0.5)

outcomes:
  click: Bernoulli(sigmoid(-0.5 + 0.4*x[0]))
  convert: click*Bernoulli(clip(sigmoid(-1 + 0.5*x[1]) + d_cvr*treat, 0, 1))
  revenue: convert*exp(Normal(2 + d_logrev*treat, sigma))
  y: revenue

truth:
  ate: E[y(treat=1) - y(treat=0)]
  CTR_lift: E[click(treat=1) - click(treat=0)]
  CVR_lift: E[convert(treat=1) - convert(treat=0)]

expect:
  ate: 0.323064609133
  CTR_lift: 0
  CVR_lift: 0.0114551916784
