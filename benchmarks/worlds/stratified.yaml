description: Exactly half are treated in each of twenty strata.
n: 2000
covariates:
  site: DiscreteUniform(0, 9)
  female: Bernoulli(0.5)
assignment:
  treat: Complete(0.5, by=[site, female])
outcomes:
  y: 0.1*site + 0.3*female + treat + Normal(0, 1)
