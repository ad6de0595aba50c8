"""Rules about C that compiles, but hardly does what was meant."""
