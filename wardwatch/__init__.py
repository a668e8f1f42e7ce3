"""Wardwatch: an open, real-time bedside monitor."""
