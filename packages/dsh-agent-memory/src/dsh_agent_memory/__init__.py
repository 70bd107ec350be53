"""Turn capture and automatic recall for DeepSeek Harness."""
