"""What is known of a span only beside the rest of its trace: whose it is, and what it counts and costs."""
