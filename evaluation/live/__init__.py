"""The evaluation against a real Honcho. See docs/evaluation.md."""
