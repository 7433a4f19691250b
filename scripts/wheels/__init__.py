"""Builds the portable wheels, which need nothing of a system but glibc 2.28."""
