"""Simulated publishers and consumers."""
