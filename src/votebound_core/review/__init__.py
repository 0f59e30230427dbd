"""Review: choose the rows that a person labels, so that a file's error is within a target.

docs/review.md has the method and its proof. `risk` orders the rows, `audit` holds all that the
guarantee rests on, `log` keeps the answers, and `rounds` decides what to ask for next.
"""
