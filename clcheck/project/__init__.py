"""From files, options and configuration to programs."""
