"""Integrating the circuit's equations."""
