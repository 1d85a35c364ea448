"""Timing schedules, and keeping the fastest."""
