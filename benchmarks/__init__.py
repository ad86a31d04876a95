"""Speed and memory of appalens beside its peers. Run `python -m benchmarks --help`."""
