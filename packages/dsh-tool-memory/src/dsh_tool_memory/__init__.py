"""The five memory tools for DeepSeek Harness."""
