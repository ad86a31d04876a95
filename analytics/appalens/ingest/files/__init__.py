"""From a path to its messages: sources, compression, framing and limits."""
