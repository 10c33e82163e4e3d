"""The U-Net, its Interlacer and the renderer."""
