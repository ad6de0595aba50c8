"""The OpenCL C grammar and the data tables that describe the language and its targets."""
