"""What would have happened on a hospital's own patients, and a profile that fits them."""
