"""What every step needs: errors, messages, settings and safe storage."""
