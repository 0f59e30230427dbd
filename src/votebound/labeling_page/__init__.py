"""The page on which people label a review's rows. Only `review --serve` imports it."""
