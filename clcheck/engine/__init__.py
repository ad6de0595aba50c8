"""Runs the front end and the rules over programs, in parallel and with a cache."""
