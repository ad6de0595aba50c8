"""Rules about data that the host and a kernel share."""
