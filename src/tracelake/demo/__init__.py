"""Made-up traffic of a support agent."""
