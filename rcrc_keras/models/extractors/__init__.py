"""The fixed part of an agent."""
