"""Scoring applicants from the release in service: over gRPC, and from Redis."""
