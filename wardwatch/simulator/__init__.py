"""Histories as messages: data set readers, the synthetic ward and replay."""
