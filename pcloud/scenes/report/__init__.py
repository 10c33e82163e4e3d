"""Scene scores as text, and pictures from above."""
