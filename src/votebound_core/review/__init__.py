"""Review: choose the rows that a person labels, so that a file's labels meet a target.

`log` keeps the answers, `risk` orders the rows, `audit` holds all that the guarantee rests on, and
`rounds` decides what to ask for next. None of them opens a file or reads the clock.
"""
