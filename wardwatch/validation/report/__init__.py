"""A study as one HTML file that needs no script and no network."""
