"""The steps that both engines share. They work on a sample, which on the local engine is all the rows."""
