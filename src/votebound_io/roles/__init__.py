"""All that the reader guesses: what each column and each value is for.

docs/input.md states the rules. What the user states is never second-guessed, what a column holds
counts for more than its name, and two plausible readings are an error that names both.
"""
