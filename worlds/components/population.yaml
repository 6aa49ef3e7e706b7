description: A population that starts at some size and gains the same number of members in each later period.

params:
  initial: {default: n, min: 0, doc: The number of members in period 0}
  arrivals: {default: 0, min: 0, doc: The number who arrive in each period from period 1}
  periods: {default: 1, min: 1, doc: The number of periods}
  total: initial + arrivals*(periods - 1)

inputs:
  member: The level of the members. Give it the size `total`

latent:
  arrival per member: 0 if member < initial else 1 + floor((member - initial)/arrivals)

outputs:
  total: The number of members who ever arrive
  arrival: The period in which a member arrives
