"""Self-contained HTML pages of the evidence for a guarantee."""
