"""Entry point of the ``mtml`` command, and how it reports trouble."""

import re
import shlex
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._files.notes import reporting_notes
from .arguments import make_parser

_SETTING = re.compile(r"""columns=\{(['"])(.*?)\1: '([\w:]+)'\}""")
_ARGUMENT = re.compile(r"\b(time|groups|hold_out|scoring)=(?=(')|[, ])")


def _run(args: Namespace) -> None:
    # Each import waits until it is needed, so that --help is quick.
    if getattr(args, "view", None):
        from . import views

        for flag in "label", "target":
            if len(names := getattr(args, flag, None) or [None]) > 1:
                raise ValueError(f"With --view, give one --{flag}. Fit a model for each.")
            setattr(args, flag, names[0])
        getattr(views, args.command)(args)
        return
    if getattr(args, "labels", None) or getattr(args, "id", None):
        raise ValueError("--labels and --id go with --view NAME=FILE. Add it, or leave them out.")
    if args.command == "predict" and args.task:
        raise ValueError("--task goes with --view. Other models know their column: leave it out.")
    if args.command == "compare" and not args.files and (args.label or args.target) is None:
        from .demo import compare_on_digits

        compare_on_digits()
        return
    # These need pandas, which the demo does not.
    from . import applying, learning

    getattr(applying if hasattr(args, "model") else learning, args.command)(args)


def _as_option(setting: re.Match[str]) -> str:
    _, name, kind = setting.groups()
    if kind.startswith("number:"):
        return "--decimal " + ("," if kind.endswith("comma") else ".")
    flag = {"category": "--categorical", "feature": "--feature"}.get(kind)
    return shlex.join([flag, name] if flag else ["--column", f"{name}={kind}"])


def _report(kind: str, message: Any) -> None:
    """On one line, with the command's options in place of Python's arguments."""
    line = _SETTING.sub(_as_option, " ".join(str(message).split()))
    line = _ARGUMENT.sub(
        lambda found: f"--{found[1].replace('_', '-')}{' ' if found[2] else ''}", line
    )
    print(f"mtml: {kind}: {line if line.isprintable() else ascii(line)}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = make_parser().parse_args(argv)
        with warnings.catch_warnings(action="default"), reporting_notes(partial(_report, "note")):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            _run(args)
    except ImportError as error:
        _report("error", f"{error}. Reading tables needs the 'cli' extra: pip install '.[cli]'")
    except BrokenPipeError:
        return 141
    except MemoryError as error:
        is_ours = type(error) is MemoryError and "needs about" in str(error)
        _report("error", error if is_ours else "Out of memory. Use fewer rows, or raise the limit.")
    except (ValueError, TypeError, OSError) as error:
        _report("error", error)
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    else:
        return 0
    return 1
