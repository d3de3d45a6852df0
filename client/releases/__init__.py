"""What a bank does with a release once it has it."""
