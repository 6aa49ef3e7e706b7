name: marketplace
description: >-
  Users earn rewards by completing advertisers' offers. Richer rewards on one advertiser drain its budgets and draw
  effort from the others, so treating one user changes another's day.
n: 60000

params:
  days: {default: 45, min: 1, doc: The length of the run}
  lever: {default: 0.15, doc: The further share of the tested advertiser's payouts that a treated user gets}
  share: {default: 0.5, min: 0, max: 1, doc: The probability of treatment}
  design: {default: user, choices: [user, geo, budget_split], doc: How the treatment is assigned}
  budget_scale: {default: 1, min: 0, doc: Multiplies every budget}
  protection: {default: 0.4, min: 0, max: 1, doc: The share of the churn hazard that rewards can remove}
  refill: {default: true, doc: Whether a budget is for one day or for the whole run}

  # The offers, with their budgets at 60000 users. Advertiser 0 is the one tested.
  advertisers: [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0,
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 1]
  categories: [
    3, 1, 0, 0, 0, 2, 0, 3, 0, 4, 0, 0, 3, 3, 4, 0, 4, 1, 3, 0, 4, 4, 4, 0, 1,
    0, 1, 0, 1, 0, 0, 1, 0, 3, 0, 1, 2, 2, 0, 2, 4, 3, 0, 4, 2, 2, 4, 0, 4, 0]
  payouts: [
    0.7272, 1.5147, 4.0174, 5.3728, 2.5660, 3.3019, 1.5056, 1.9538, 1.9437, 2.1298,
    1.8632, 1.2248, 2.0449, 1.6608, 1.3070, 6.3611, 4.6185, 1.8816, 4.2575, 2.8683,
    4.3518, 2.4206, 3.3970, 1.2010, 4.6542, 1.4055, 4.2345, 4.1331, 1.4760, 3.8225,
    4.9683, 2.1332, 2.5576, 1.5332, 4.0925, 0.8562, 2.6641, 1.2752, 2.3322, 3.1518,
    1.5227, 1.8006, 2.5305, 1.4340, 2.3621, 5.6984, 5.8238, 1.6376, 3.8291, 4.6819]
  efforts: [
    0.4043, 0.9114, 3.4270, 1.2282, 0.6379, 0.9339, 1.6048, 0.7616, 2.1747, 2.0837,
    1.5935, 0.8793, 1.0470, 1.4741, 1.1183, 0.6924, 4.5780, 0.4962, 0.7414, 2.0111,
    1.6120, 3.1395, 1.8217, 2.4843, 3.0825, 3.8120, 1.7094, 3.5284, 3.4014, 2.8022,
    0.1571, 2.0742, 1.1340, 1.8965, 1.4838, 2.2825, 1.8463, 3.3076, 0.1080, 2.8438,
    1.2169, 1.2685, 2.1329, 2.3948, 0.5173, 1.6169, 4.8103, 1.7199, 1.8737, 2.0289]
  budgets: [
    963.6, 1516.1, 547.2, 7003.4, 1524.1, 14511.0, 4667.5, 3329.9, 1837.8, 4314.7,
    2620.2, 10930.1, 1291.5, 4186.2, 1224.0, 762.8, 6700.1, 4447.3, 6811.2, 4297.6,
    3706.9, 8740.2, 1297.4, 1045.5, 2173.0, 9617.6, 1062.3, 792.4, 2770.7, 4238.4,
    4522.7, 4160.8, 5346.7, 2047.8, 1602.3, 5646.9, 2339.5, 10178.7, 1067.6, 735.8,
    7534.0, 1474.5, 2666.1, 2712.6, 4874.1, 3388.4, 4411.1, 3656.1, 3912.2, 3967.7]

levels:
  user: users.total
  day: {size: days, ordered: true}
  offer: 50
  region: 120

components:
  users:
    use: population
    member: user
    initial: n
    arrivals: round(n/75)
    periods: days
  offers:
    use: catalogue
    offer: offer
    advertisers: advertisers
    categories: categories
    payouts: payouts
    efforts: efforts
    budgets: budgets
    passed_on: passed_on
  user_test: {use: experiment, unit: user, share: share}
  geo_test: {use: experiment, unit: region, share: share}
  spending:
    use: budgets
    member: user
    period: day
    option: offer
    budget: offers.budget*budget_scale*n/60000
    refill: refill
    split: design == "budget_split"
    treat: treat
    left: choice.left
  choice:
    use: logit_choice
    chooser: user
    period: day
    option: offer
    active: churn.active
    turns: 8
    utility: utility
    effort: offers.effort
    allowance: allowance
    cost: offers.payout
    stock: spending.stock
    pool: spending.pool
  churn:
    use: churn
    member: user
    period: day
    arrival: arrival
    hazard: hazard
    protection: protection
    rewards: day_rewards

covariates:
  geo per user: Choice(region)
  arrival: users.arrival

assignment:
  treat per user: geo_test.treat[geo] if design == "geo" else user_test.treat

latent:
  allowance per user: LogNormal(0, 0.6)
  sensitivity per user: Gamma(2, scale=0.5)
  taste[0..4] per user: Dirichlet([1, 1, 1, 1, 1])
  hazard per user: Beta(1.5, 30)
  geo_effect per region: Normal(0, 0.5)

  tested: offers.advertiser == 0
  passed_on: 0.7 + lever*treat*tested
  utility: sensitivity*offers.reward - 0.8*offers.effort + 0.6*taste[offers.category] + geo_effect[geo]

  # For each completion.
  earned: offers.reward[choice.chosen]
  kept: offers.margin[choice.chosen]
  kept_on_tested: kept*tested[choice.chosen]

  day_rewards: sum(earned, by=[user, day])

outcomes:
  y: sum(kept_on_tested, by=user)
  margin: sum(kept, by=user)
  completions: sum(choice.picks, by=user)
  active_days: churn.active_periods
  retained: churn.retained

tables:
  daily:
    rows: [user, day]
    keep: churn.active
    columns:
      treat: treat
      y: sum(kept_on_tested, by=[user, day])
      margin: sum(kept, by=[user, day])
      rewards: day_rewards
      completions: choice.picks
  events:
    rows: choice.pick
    columns: {offer: choice.chosen, reward: earned, margin: kept, probability: choice.probability}

roles:
  unit: user
  cluster: geo

truth:
  # Everyone treated against no one, for each user who ever arrives.
  ate: E[y(treat=1) - y(treat=0)]
  platform_margin: E[margin(treat=1) - margin(treat=0)]
  retention: E[retained(treat=1) - retained(treat=0)]
