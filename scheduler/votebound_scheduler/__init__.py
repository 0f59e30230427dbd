"""Submitting runs, advancing their tasks and getting their jobs done."""
