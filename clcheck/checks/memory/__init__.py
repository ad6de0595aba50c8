"""Rules about bounds, pointers and memory that has no value."""
