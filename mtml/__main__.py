"""``python -m mtml`` is the ``mtml`` command."""

from ._cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
