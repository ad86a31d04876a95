"""Statistics on plain numbers. Nothing here knows of a store."""
