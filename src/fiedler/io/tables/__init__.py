"""Tables from text and typed sources, and their interpretation as points or edges."""
