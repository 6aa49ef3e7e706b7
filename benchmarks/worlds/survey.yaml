description: Labelled categories, a choice by softmax, and answers that go missing.
n: 2000
covariates:
  region: Categorical([0.5, 0.3, 0.2], labels=["north", "south", "west"])
  income: Normal(0, 1)
latent:
  pull[j in 0..2]: exp(0.5*j*income)
  answers: Bernoulli(0.9 if region == "north" else 0.7)
outcomes:
  plan: Categorical([pull[j]/sum(pull) for j in 0..2], labels=["free", "plus", "pro"])
  rating: Binomial(4, 0.6) if answers else missing
  spend: exp(income) + Normal(0, 1) if answers else missing
