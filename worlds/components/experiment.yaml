description: A coin for each unit. Where the share grows over time, units are added and none goes back.

inputs:
  unit: The level that is randomised. A world without levels leaves it out
  share: {default: 0.5, doc: The probability of treatment. It may vary by period}

latent:
  lot per unit: Uniform(0, 1)
  treat: lot < share

outputs:
  treat: Whether the unit is treated
