description: Many clusters of three, with spillover inside each.
n: 1000
levels:
  home: n
  person: {within: home, size: 3}
assignment:
  treat per person: Bernoulli(0.5)
latent:
  shared per home: Normal(0, 1)
outcomes:
  y per person: shared + treat + 0.5*(sum(treat, by=home) - treat) + Normal(0, 1)
