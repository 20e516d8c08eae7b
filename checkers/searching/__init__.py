"""Finding counterexamples: draw and climb in floats, confirm in rationals, then shrink."""
