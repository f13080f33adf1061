"""Images: decoding, the store of pixels, and the input transports."""
