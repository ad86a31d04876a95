"""The sections that follow the findings. `../build.py` puts them in order."""
