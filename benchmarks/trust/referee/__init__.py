"""An exact referee: tiny random worlds, whose truths are found by going through every outcome of their noise.

`generator` makes a world as a `tree`, and `writing` turns that into a file for Lyra. `reference` works out the same
tree's truths by the language's definitions, and imports nothing of Lyra. `judging` compares the two, `shrinking` makes
a faulty world small, and `constructs` keeps count of what has met what.
"""
