"""An OTLP/HTTP endpoint that saves what it is sent. It knows nothing of the store."""
