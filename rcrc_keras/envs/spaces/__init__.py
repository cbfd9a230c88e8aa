"""How observations become arrays, and logits become actions."""
