name: friend_network
description: Each user follows a few others at random and gains from their treatment, which a test by user misses.
n: 2000

params:
  friends: {default: 5, min: 1, doc: The number of users whom each user follows}
  share: {default: 0.5, min: 0, max: 1, doc: The chance of being treated}
  own: {default: 1, doc: The effect of a user's own treatment}
  peer: {default: 2, doc: The effect of having every friend treated}
  overlap: {default: 0.5, doc: What is lost when the two effects meet}

levels:
  user: n
  tie: {within: user, size: friends}

assignment:
  treat per user: Bernoulli(share)

latent:
  friend per tie: Choice(user)

outcomes:
  exposure: mean(treat[friend], by=user)
  y per user: own*treat + peer*exposure - overlap*treat*exposure + Normal(0, 1)

roles:
  unit: user

truth:
  ate: E[y(treat=1) - y(treat=0)]
  direct: E[y(treat=1, exposure=actual(exposure)) - y(treat=0, exposure=actual(exposure))]
  spillover: E[y(treat=0, exposure=1) - y(treat=0, exposure=0)]

expect:
  ate: 2.5
  direct: 0.75
  spillover: 2
