"""From encodings to a scorecard."""
