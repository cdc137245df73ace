"""Files in and out: images, tables and weights."""
