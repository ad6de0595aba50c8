"""Facts about the typed tree that rules and verdicts rest on."""
