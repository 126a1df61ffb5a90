"""Forked processes that step one subject's runs, one for each of the engine's threads."""
