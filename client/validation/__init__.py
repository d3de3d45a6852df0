"""Testing dated encoders on later loans."""
