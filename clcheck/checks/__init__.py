"""The rules: small functions, one module for each topic."""
