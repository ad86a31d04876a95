"""The kinds of finding, each declared beside the rule that finds it. `../search.py` runs the rules."""
