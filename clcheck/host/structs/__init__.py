"""The host's view of shared types: its headers, laid out for each ABI, against the device's."""
