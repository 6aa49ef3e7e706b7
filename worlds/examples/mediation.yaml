name: mediation
description: Natural direct and indirect effects through a continuous mediator, on a binary outcome.
n: 2000

params:
  a: {default: 0.8, doc: The effect of treatment on the mediator}
  b: {default: 0.7, doc: The effect of the mediator on the log odds}
  c: {default: 0.3, doc: The direct effect on the log odds}

covariates:
  x: Normal(0, 1)

assignment:
  treat: Bernoulli(sigmoid(0.5*x))

outcomes:
  m: 0.5*x + a*treat + Normal(0, 1)
  y: Bernoulli(sigmoid(-1 + 0.4*x + b*m + c*treat))

truth:
  ate: E[y(treat=1) - y(treat=0)]
  direct: E[y(treat=1, m=m(treat=0)) - y(treat=0)]
  indirect: ate - direct

expect:
  ate: 0.166696279322
  direct: 0.0552545344111
  indirect: 0.111441744911
