"""The files of a review: its folder, its batches, its saved state and its sources of labels."""
