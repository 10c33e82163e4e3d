"""`python -m pcloud`."""

from pcloud.cli import main

raise SystemExit(main())
