"""What banks and the server have in common: statistics, the protocol, tables and pages."""
