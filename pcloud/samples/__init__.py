"""Generated input for the tutorials and the demo, so that neither needs a download."""
