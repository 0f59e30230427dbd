"""Fitting a cascade: whom to ask in what order, and when to stop.

`stages` follows the votes of one order, `orders` proposes orders, `stopping` finds each one's best
policies, and `frontier` chooses among them. The label model's probabilities stand in for the truth.
"""
