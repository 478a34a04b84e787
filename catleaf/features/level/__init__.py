"""On a log, the level that the target has reached, its trend and its seasons. The learners fit what those leave."""
