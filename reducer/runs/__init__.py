"""The one way to ask a tool a question: cores, private copies, limits, retries and known answers."""
