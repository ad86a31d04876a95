"""What of a record may be stored: content and redaction."""
