name: marketplace_portfolio
description: >-
  Four experiments at once in the marketplace, with a row for each user and day: a reward test that ramps up and
  has a holdout, a test that promotes advertiser 1, and two A/A tests.
extends: marketplace
n: 6000

params:
  share: {default: 0.5, min: 0.2, max: 1, doc: The share of users in the reward test from day 25}
  design: {default: user, choices: [user, geo], doc: What the reward test randomises}
  holdout_share: {default: 0.1, min: 0, max: 1, doc: The share of the treated who are shown no reward}
  promotion: {default: 0.3, doc: What the second test adds to the utility of advertiser 1's offers}

components:
  user_test: {share: ramp}
  geo_test: {share: ramp}
  spending: {split: false}
  holdout_test: {use: experiment, unit: user, share: holdout_share}
  promotion_test: {use: experiment, unit: user}
  user_aa: {use: experiment, unit: user}
  geo_aa: {use: experiment, unit: region}

assignment:
  treat per user, day: geo_test.treat[geo] if design == "geo" else user_test.treat
  holdout: treat and holdout_test.treat
  promoted: promotion_test.treat
  aa_user: user_aa.treat
  aa_geo: geo_aa.treat[geo]

latent:
  ramp: 0 if day < 3 else 0.01 if day < 7 else 0.05 if day < 14 else 0.2 if day < 25 else share
  passed_on: 0 if holdout and tested else 0.7 + lever*treat*tested
  second: offers.advertiser == 1
  utility: >-
    sensitivity*offers.reward - 0.8*offers.effort + 0.6*taste[offers.category] + geo_effect[geo]
    + promotion*promoted*second
  active_days: churn.active_periods
  retained: churn.retained

outcomes:
  y: sum(kept_on_tested, by=[user, day])
  y_second: sum(kept*second[choice.chosen], by=[user, day])
  margin: sum(kept, by=[user, day])
  completions: choice.picks
  active: churn.active

roles:
  treatment: treat
  time: day

truth:
  # Everyone against no one from day 0, beside the other tests as they run. A day away counts as 0.
  ate: E[y(treat=1, holdout=0) - y(treat=0)]
  platform_margin: E[margin(treat=1, holdout=0) - margin(treat=0)]
  retention: E[retained(treat=1, holdout=0) - retained(treat=0)]
  holdout_effect: E[y(treat=1, holdout=1) - y(treat=1, holdout=0)]
  promotion_effect: E[y_second(promoted=1) - y_second(promoted=0)]
  aa_user_effect: E[y(aa_user=1) - y(aa_user=0)]
  aa_geo_effect: E[y(aa_geo=1) - y(aa_geo=0)]

expect:
  aa_user_effect: 0
  aa_geo_effect: 0
