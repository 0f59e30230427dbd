"""A review as users meet it: its saved state, its folder of batches and its Python function."""
