"""A task's evidence and gold labels, and the audit split of its rows."""
