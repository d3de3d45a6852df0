"""What a curious server or member could work out, measured by trying."""
