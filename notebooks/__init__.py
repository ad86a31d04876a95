"""The notebooks that `appalens notebook` copies out."""
