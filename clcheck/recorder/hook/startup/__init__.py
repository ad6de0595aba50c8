"""The folder that a recorded command finds in its PYTHONPATH."""
