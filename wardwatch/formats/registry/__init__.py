"""Patients have stays: from events about patients to messages about stays.

The registry does no I/O and reads no clock, so live feeds and files go through the same rules.
"""
