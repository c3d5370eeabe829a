"""The rewrites that `lower` runs."""
