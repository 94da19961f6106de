"""Entry point of the ``mtml`` command, and how it reports trouble."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from .arguments import make_parser
from .demo import compare_on_digits


def _run(args: Namespace) -> None:
    if args.command == "compare" and not args.files and (args.label or args.target) is None:
        compare_on_digits()
        return
    # These need pandas, which the demo does not.
    from . import applying, learning

    getattr(applying if hasattr(args, "model") else learning, args.command)(args)


def _report(kind: str, message: Any) -> None:
    line = " ".join(str(message).split())
    print(f"mtml: {kind}: {line if line.isprintable() else ascii(line)}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(action="default"):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            _run(args)
    except ImportError as error:
        _report("error", f"{error}. Reading tables needs the 'cli' extra: pip install '.[cli]'")
    except BrokenPipeError:
        return 141
    except (ValueError, TypeError, OSError, MemoryError) as error:
        _report("error", error)
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    else:
        return 0
    return 1
