"""Rules about races and barriers."""
