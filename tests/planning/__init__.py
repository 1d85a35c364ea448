"""The planner, with no driver."""
