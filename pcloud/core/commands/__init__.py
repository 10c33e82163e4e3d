"""The parts of the commands that several families use."""
