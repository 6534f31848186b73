"""Lays runs out for a terminal or a page."""
