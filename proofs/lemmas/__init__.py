"""The lemma library: sums and weighted averages, Bellman operators, visitation, and expected updates."""
