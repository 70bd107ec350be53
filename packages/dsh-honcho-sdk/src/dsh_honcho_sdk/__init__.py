"""The memory provider for DeepSeek Harness: an embedded store, and Honcho."""
