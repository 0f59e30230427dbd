"""All SQL: tables, migrations and queries. Callers get plain values, never rows."""
