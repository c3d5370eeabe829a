"""Recognises quantized weights, and the layers that use them."""
