"""What every step needs: errors, messages, safe writes, settings, the saved format and the graph's nodes."""
