"""Sand and dough under moving tools. It needs the extra `materials`."""
