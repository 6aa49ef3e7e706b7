name: switchback
description: Markets switch treatment on and off by the hour, with uneven traffic, autocorrelated shocks and carryover.
n: 40

params:
  H: {default: 18, min: 1, doc: The number of periods}
  n_bar: {default: 12, min: 1, doc: The mean number of orders in a market and period}
  tau: {default: 20, doc: The mean effect}
  tau_sd: {default: 10, min: 0, doc: The standard deviation of the effect between markets}
  S_cl: {default: 0.05, min: 0, max: 1, doc: The markets' share of the variance}
  S_time: {default: 0.03, min: 0, max: 1, doc: The daily cycle's share of the variance}
  S_int: {default: 0.02, min: 0, max: 1, doc: The share of the shocks to one market in one period}
  S_res: {default: 0.9, min: 0, max: 1, doc: The share of the noise in single orders}
  sigma_total: {default: 1000, min: 0, doc: The total standard deviation}
  mu: {default: 2000, doc: The mean of the untreated}
  rho: {default: 0.3, min: -1, max: 1, doc: The autocorrelation of the shocks}
  cv: {default: 1, min: 0, doc: The coefficient of variation of the number of orders}
  carry: {default: 0, doc: How much of the effect lingers from the last three periods}

functions:
  spread(share): sigma_total*sqrt(share)

levels:
  cluster: n
  period: {size: H, ordered: true}
  order: {within: [cluster, period], size: orders}

covariates:
  z per cluster: Normal(0, 1)
  x_hist per order: alpha + gamma + Normal(0, spread(S_cl + S_time))

assignment:
  treat per cluster, period: Bernoulli(0.5)

latent:
  # A market's level is a nonlinear function of z, standardised over the sample's markets.
  shape: sin(2.5*z) + z^2/2
  centred: shape - mean(shape, by=all)
  alpha: spread(S_cl)*centred/sqrt(mean(centred^2, by=all))
  effect per cluster: Normal(tau, tau_sd)

  gamma: spread(S_time)*sqrt(2)*sin(2*pi*period/24)

  # A stationary AR(1).
  delta per cluster, period: >-
    rho*lag(delta, default=Normal(0, spread(S_int))) + Normal(0, spread(S_int)*sqrt(1 - rho^2))
  orders per cluster, period: n_bar if cv == 0 else max(1, round(Gamma(1/cv^2, scale=n_bar*cv^2)))
  carryover: >-
    carry*effect*(0.3*(lag(treat, 1, default=treat) - treat)
    + 0.2*(lag(treat, 2, default=treat) - treat)
    + 0.1*(lag(treat, 3, default=treat) - treat))

outcomes:
  y per order: mu + alpha + gamma + delta + effect*treat + carryover + Normal(0, spread(S_res))

roles:
  cluster: cluster
  time: period
  pre: x_hist

truth:
  # Always on against always off, where nothing carries over.
  ate: E[y(treat=1) - y(treat=0)]

expect:
  ate: 20
