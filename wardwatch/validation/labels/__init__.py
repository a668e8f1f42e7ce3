"""What each forecast should have said, worked out in hindsight."""
