"""What a host program declares and does, read from its text."""
