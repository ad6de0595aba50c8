"""One page for each rule."""
