"""The typed tree: scopes, types, constants, overloads and layout."""
