"""The language server: findings as one types, quick fixes, and hovers."""
