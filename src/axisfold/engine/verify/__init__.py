"""Inputs that expose a wrong kernel, and the judging of results."""
