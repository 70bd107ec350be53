"""What the bridge runs: `python -m dsh_honcho_bundle.dsh describe|serve CONFIG`."""

from dsh_honcho_bundle.dsh._process import main

main()
