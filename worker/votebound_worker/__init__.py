"""Doing one job, in a local process or under Celery."""
