"""Reads a prompt and generates text on one thread, with two programs from `lower_llm` and with
llama.cpp. Prints a table, and fails unless ours in f32 gives the tokens that PyTorch gives."""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import llama
import torch
from kept import HERE, PACKAGE, is_stale
from transformers import AutoModelForCausalLM, AutoTokenizer

import etbridge

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "Once upon a time, there was a little"
PROMPT, TOKENS, RUNS = 256, 128, 3


class Generation(NamedTuple):
    # The tokens a second of the prompt and of decoding, and the megabytes of private memory.
    figures: list[float]
    tokens: list[int]


def generate(command: list[Any], prompt: list[int]) -> Generation:
    words = list(map(str, [*command, TOKENS, *prompt]))
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(done.stderr)
    printed = done.stdout.split()
    return Generation(list(map(float, printed[:3])), list(map(int, printed[3:])))


@torch.no_grad()
def agreement(model: Any, prompt: list[int], tokens: list[int]) -> int:
    """How many of `tokens` the model would choose after those before. If all, greedy generation
    gives the same."""
    logits = model(torch.tensor([prompt + tokens]), use_cache=False).logits[0, len(prompt) - 1 : -1]
    return int((logits.argmax(1) == torch.tensor(tokens)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="the program built from generate.cpp")
    parser.add_argument("folder", type=Path, help="where the exports are kept")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    model = AutoModelForCausalLM.from_pretrained(CHECKPOINT, dtype=torch.float32)
    opening = AutoTokenizer.from_pretrained(CHECKPOINT)(OPENING, return_tensors="pt")
    torch.manual_seed(0)
    prompt = model.generate(**opening, do_sample=True, min_length=PROMPT, max_length=PROMPT)
    prompt = prompt[0].tolist()

    commands: dict[str, list[Any]] = {}
    for name in ("f32", "int4"):
        if is_stale(path := options.folder / f"{name}.pte", *PACKAGE):
            etbridge.lower_llm(model, name, llama.CONTEXT).save(str(path))
        commands[name] = [options.generator.resolve(), path]
    if is_stale(path := options.folder / "q4_0.gguf", HERE / "llama.py"):
        llama.write(model, path)
    commands["llama.cpp, Q4_0"] = [sys.executable, HERE / "llama.py", path]

    runs = [{name: generate(commands[name], prompt) for name in commands} for _ in range(RUNS)]
    print("| program | prompt | decoding | private memory, MB | file, MB | f32 PyTorch's choice |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, command in commands.items():
        figures = map(median, zip(*(each[name].figures for each in runs), strict=True))
        cells = [f"{figure:.0f} |" for figure in (*figures, command[-1].stat().st_size / 1e6)]
        same = agreement(model, prompt, runs[0][name].tokens)
        print(f"| {name} |", *cells, f"{same} of {TOKENS} |")
        if name == "f32" and same < TOKENS:
            sys.exit(f"{name}: the same model in PyTorch gives other tokens")


if __name__ == "__main__":
    main()
