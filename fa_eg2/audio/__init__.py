"""Media in: decoding, mixing down and log-mel features."""
