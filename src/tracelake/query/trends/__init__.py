"""What is changing: pattern trends, version comparison and spikes."""
