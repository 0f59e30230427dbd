"""Choosing the committee whose majority vote has the lowest worst-case error.

"The paper", throughout this package, is Mazzetto, Sam, Park, Upfal and Bach, "Semi-Supervised
Aggregation of Dependent Weak Supervision Sources with Performance Guarantees", AISTATS 2021.
"""
