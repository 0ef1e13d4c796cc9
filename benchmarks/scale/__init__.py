"""A million series a minute: `make bench`. `python -m benchmarks.scale --help` says what each part measures."""
