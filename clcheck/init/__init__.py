"""`clcheck init`: works out a project's first configuration."""
