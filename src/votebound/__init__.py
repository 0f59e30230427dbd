"""Label data with many weak labelers, and certify the error rate."""
