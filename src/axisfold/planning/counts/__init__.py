"""Histograms: the bins as keys, the schedule, and the passes."""
