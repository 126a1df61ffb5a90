"""The user's own model as a network that the engine can train."""
