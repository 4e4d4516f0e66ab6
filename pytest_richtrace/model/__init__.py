"""Frozen data: records, settings and limits."""
