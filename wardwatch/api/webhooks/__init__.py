"""Alerts to other systems, as Standard Webhooks."""
