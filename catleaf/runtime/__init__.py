"""How a run behaves: errors, messages, threads and safe writes."""
