"""The sections that follow the findings. `../contents.py` puts them in order."""
