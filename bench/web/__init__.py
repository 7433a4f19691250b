"""Runs and times exports for the web."""
