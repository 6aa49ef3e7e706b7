name: staggered_panel
description: A panel in which units select into treatment and adopt it at different times. Trends are parallel.
n: 2000

params:
  T: {default: 6, min: 3, doc: The number of periods}
  att: {default: 1, doc: The effect in every treated period}
  xi_ps: {default: 0.75, doc: How strongly the hidden traits drive adoption}
  trend: {default: 0.5, doc: The common rise per period}

levels:
  unit: n
  period: {size: T, ordered: true, first: 1}

latent:
  x[0..3] per unit: Normal(0, 1)
  f: x[0] - 0.5*x[1] + 0.3*x[2] + 0.2*x[3]
  eta per unit: f + Normal(0, 1)

assignment:
  treated_group per unit: Bernoulli(sigmoid(xi_ps*f))
  G per unit: DiscreteUniform(3, T) if treated_group else 1000000   # the first treated period
  post: period >= G

outcomes:
  y per unit, period: eta + trend*period + att*post + Normal(0, 1)

roles:
  treatment: post
  unit: unit
  time: period
  cluster: unit

truth:
  ate: E[y(post=1) - y(post=0)]
  att: E[y(post=1) - y(post=0) | post == 1]
  # The bias of this comparison is all selection: the trend cancels.
  naive: E[y | treated_group == 1 and period == T] - E[y | treated_group == 0 and period == T]

expect:
  ate: 1
  att: 1
  naive: 1.88610740715
