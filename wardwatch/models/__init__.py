"""Features, filters, networks, forecasts and their bundles."""
