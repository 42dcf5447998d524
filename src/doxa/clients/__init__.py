"""Agent clients: how to launch them, and how they save their transcripts."""
