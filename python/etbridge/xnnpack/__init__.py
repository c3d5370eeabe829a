"""What the XNNPACK delegate may take."""
