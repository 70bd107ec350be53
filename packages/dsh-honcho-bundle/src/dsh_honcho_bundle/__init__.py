"""Cross-session memory for DeepSeek Harness: the plugin and the command line."""
