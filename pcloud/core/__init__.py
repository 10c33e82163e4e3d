"""What all the families share. Nothing here knows any of them but by the registry."""
