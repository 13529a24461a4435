"""Errors, file I/O, seeding, distributed collectives and CPU kernels."""
