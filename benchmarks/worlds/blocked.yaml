description: Half of each class is treated, and pupils are compared with their classmates.
n: 100
levels:
  room: n
  pupil: {within: room, size: 20}
covariates:
  before per pupil: Normal(0, 1)
assignment:
  treat per pupil: Complete(0.5, by=room)
outcomes:
  place: rank(before, by=room)
  y per pupil: before - mean(before, by=room) + (0.5*before if treat else 0) + Normal(0, 1)
