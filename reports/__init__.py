"""Templates and styles of the HTML report."""
