"""An exact referee: tiny random worlds, whose truths are found by going through every outcome of their noise.

`generator` makes a world as a `tree`. `writing` turns that into files, and `asking` gets their truths from Lyra.
`reference` works out the same tree's truths by the language's definitions, and imports nothing of Lyra. `judging`
compares the two, `shrinking` makes a faulty world small, and `constructs` keeps count of what has met what.
"""
