"""Features from the parts of texts, which the block in blocks/text.py hands out."""
