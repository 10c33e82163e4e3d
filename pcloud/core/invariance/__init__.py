"""Whether a function of a cloud changes when the cloud is moved."""
