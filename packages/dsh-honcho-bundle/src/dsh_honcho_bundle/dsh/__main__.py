"""The worker's entry point: `python -m dsh_honcho_bundle.dsh describe|serve CONFIG`."""

from dsh_honcho_bundle.dsh._process import main

if __name__ == "__main__":
    main()
