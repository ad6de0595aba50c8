"""Rules about code that some drivers or devices refuse."""
