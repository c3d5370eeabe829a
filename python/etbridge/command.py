"""The `etbridge` command."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from .llm.lower import WEIGHTS, check_options, lower_llm
from .lowering.errors import LoweringError
from .lowering.report import report


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(_parser().parse_args(arguments))
    try:
        print(options.pop("run")(**options))
    except (ImportError, LoweringError, OSError, TypeError, ValueError) as error:
        sys.exit(f"etbridge: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="etbridge")
    commands = parser.add_subparsers(required=True, metavar="{llm,report}")
    llm = commands.add_parser("llm", help="export a language model for ExecuTorch's LLM runner")
    llm.set_defaults(run=_export)
    llm.add_argument("checkpoint", help="a folder, or a name on Hugging Face's hub")
    llm.add_argument("-o", "--output", type=Path, required=True, help="the .pte file to write")
    llm.add_argument("--weights", choices=WEIGHTS, default="int4", help="by default int4")
    llm.add_argument("--context", type=int, default=2048, help="the most tokens, by default 2048")
    llm.add_argument("--xnnpack", action="store_true", help="have XNNPACK run the layers' products")
    summary = commands.add_parser("report", help="say what a program is made of")
    summary.set_defaults(run=report)
    summary.add_argument("program", type=Path, help="a .pte file")
    return parser


def _export(checkpoint: str, output: Path, weights: str, context: int, xnnpack: bool) -> str:
    check_options(weights, context)
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"output: expected a file in a folder that exists, got {str(output)!r}")
    beside = output.with_suffix(".tokenizer.json")
    # Each file is whole before it takes its name, and a folder that is read-only fails at once.
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".etbridge-") as folder:
        program = lower_llm(_load(checkpoint, Path(folder, beside.name)), weights, context, xnnpack)
        with Path(folder, output.name).open("wb") as file:
            program.write_to_file(file)
        for path in (beside, output):
            Path(folder, path.name).replace(path)
    return f"wrote {output} ({output.stat().st_size / 1e6:.0f} MB) and {beside}"


def _load(checkpoint: str, tokenizer_file: Path) -> torch.nn.Module:
    """Returns the model, and saves its tokenizer."""
    try:
        import transformers
    except ImportError as error:
        raise ImportError('language models need transformers: install "etbridge[llm]"') from error
    if not sys.stderr.isatty():
        transformers.utils.logging.disable_progress_bar()
    try:
        model, found = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint, dtype="auto", trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, trust_remote_code=False)
        tokenizer.backend_tokenizer.save(str(tokenizer_file))
    except Exception as error:  # Each format's reader has errors of its own.
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"cannot load {checkpoint!r}: {reason}") from error
    # transformers makes up what is missing: random weights, or a tokenizer with no words.
    if found["missing_keys"]:
        raise ValueError(f"cannot load {checkpoint!r}: it lacks {min(found['missing_keys'])!r}")
    if not tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys():
        raise ValueError(f"cannot load {checkpoint!r}: it has no tokenizer")
    loaded: torch.nn.Module = model
    return loaded
