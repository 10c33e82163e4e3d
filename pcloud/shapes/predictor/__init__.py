"""What `pcloud.load` gives for shapes."""
