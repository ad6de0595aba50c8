"""From text to tokens, and from tokens to the grammar's actions."""
