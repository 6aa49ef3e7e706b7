description: Many small clusters of uneven size.
n: 1000
levels:
  basket: n
  item: {within: basket, size: items}
assignment:
  treat per basket: Bernoulli(0.5)
latent:
  items per basket: 1 + Poisson(2)
outcomes:
  price per item: LogNormal(2 + 0.1*treat, 0.5)
  y: price/sum(price, by=basket)
