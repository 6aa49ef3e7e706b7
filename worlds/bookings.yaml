name: bookings
description: >-
  Customers book listings, which stay occupied for a while. A treatment that makes listings more attractive leaves
  fewer of them free, so both one-sided experiments overstate it. After Johari, Li, Liskovich and Weintraub (2022).
n: 500

params:
  v_control: {default: 0.315, min: 0, doc: The odds of booking when every listing is free}
  v_treated: {default: 0.3937, min: 0, doc: The same under treatment}
  demand: {default: 1, min: 0, doc: The rate at which customers arrive for each listing}
  release: {default: 1, min: 0, doc: The rate at which an occupied listing frees up}
  design: {default: customer, choices: [customer, listing], doc: The side that is randomised}
  share: {default: 0.5, min: 0, max: 1, doc: The probability of treatment}
  dt: {default: 0.1, min: 0.0001, doc: The length of a tick}
  warm_up: {default: 4, min: 0, doc: The time that the market has to settle before it is measured}
  duration: {default: 20, min: 0, doc: The time for which it is measured}

levels:
  tick: {size: "round((warm_up + duration)/dt)", ordered: true}
  listing: n
  customer: {within: tick, size: arrivals}

components:
  customer_test: {use: experiment, unit: customer, share: share}
  listing_test: {use: experiment, unit: listing, share: share}
  choice:
    use: logit_choice
    chooser: customer
    period: tick
    option: listing
    # With a share x of the listings free, a customer books with probability v*x/(1 + v*x).
    utility: log((v_treated if treat else v_control)/n)
    stock: free

assignment:
  treat: customer_test.treat if design == "customer" else listing_test.treat

latent:
  arrivals per tick: Poisson(demand*n*dt)
  # A stay lasts 1/release on average, counting half of the tick in which it is booked.
  frees_up per tick, listing: Bernoulli(release*dt/(1 + release*dt/2))
  free per tick, listing: lag(choice.left, default=1) == 1 or frees_up
  measured: tick >= round(warm_up/dt)
  booked: count(choice.pick, by=[tick, choice.chosen])

outcomes:
  # Bookings for each listing and unit of time, as either side sees them.
  y: demand*choice.picks if design == "customer" else booked/dt

keep: measured

roles:
  time: tick

truth:
  ate: E[y(treat=1) - y(treat=0) | measured]
  control_rate: E[y(treat=0) | measured]
  treated_rate: E[y(treat=1) | measured]

# The limits, with many listings and short ticks.
expect:
  ate: 0.031069 +- 0.0005
  control_rate: 0.201064 +- 0.001
  treated_rate: 0.232133 +- 0.001
