"""What is stored of a result, and how it is worded."""
