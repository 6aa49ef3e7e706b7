description: Advertisers' offers. Each completion brings a payout, which the platform shares with the user.

inputs:
  offer: The level of the offers
  advertisers: A list with each offer's advertiser
  categories: A list with each offer's category
  payouts: A list with what the advertiser pays for a completion
  efforts: A list with the effort that a completion takes
  budgets: A list with what the advertiser will spend on the offer
  passed_on: The share of a payout that the user gets. It may vary by user, offer and period

latent:
  advertiser per offer: advertisers[offer]
  category per offer: categories[offer]
  payout per offer: payouts[offer]
  effort per offer: efforts[offer]
  budget per offer: budgets[offer]
  reward: payout*passed_on
  margin: payout - reward

outputs:
  advertiser: An offer's advertiser
  category: Its category
  payout: What the advertiser pays for a completion
  effort: The effort that a completion takes
  budget: What the advertiser will spend
  reward: The user's part of the payout
  margin: The platform's part
