"""Lower bounds on candidates' worst-case errors, which spare most of them an exact solve.

Each is a closed form, or the value of a point that is checked to be feasible. Infinity stands for
a candidate that is proved infeasible. How a point was found never matters for correctness.

A screen works on some candidates, given as rows of members: a base, and then the pair added to it.
Its `bounds` are ever tighter and dearer. Each takes some candidates' positions and their cutoffs,
and may stop working on a candidate whose bound has passed its cutoff. Its `solve` gives one
candidate's exact value.
"""
