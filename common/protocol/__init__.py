"""The plan, and the messages, masks and tokens that banks and the server exchange."""
