"""Models: messages, the wire protocols, the catalog and credentials."""
