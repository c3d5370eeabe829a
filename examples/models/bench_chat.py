"""Generates text on one thread with two programs from `lower_llm` and with stock_chat.py's. Prints
a table, and fails unless ours in f32 gives the tokens that PyTorch gives."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import torch
from kept import HERE, PACKAGE, is_stale
from transformers import AutoModelForCausalLM, AutoTokenizer

import etbridge

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Once upon a time, there was a little"
CONTEXT, TOKENS, ROUNDS = 1024, 128, 3


class Generation(NamedTuple):
    speed: float
    megabytes: float
    tokens: list[int]


def generate(command: list[Any], prompt: list[int]) -> Generation:
    words = list(map(str, [*command, TOKENS, *prompt]))
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(done.stderr)
    tokens, speed, memory = (line.split() for line in done.stderr.splitlines()[-3:])
    return Generation(float(speed[0]), float(memory[0]), list(map(int, tokens)))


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
    tokenizer = AutoTokenizer.from_pretrained(CHECKPOINT)
    prompt = tokenizer(PROMPT).input_ids

    model = AutoModelForCausalLM.from_pretrained(CHECKPOINT, dtype=torch.float32)
    commands: dict[str, list[Any]] = {}
    for name in ("f32", "int4"):
        if is_stale(path := options.folder / f"{name}.pte", *PACKAGE):
            etbridge.lower_llm(model, name, CONTEXT).save(str(path))
        commands[name] = [options.generator.resolve(), path]
    stock = [sys.executable, str(HERE / "stock_chat.py")]
    if is_stale(path := options.folder / "stock.pte", HERE / "stock_chat.py"):
        subprocess.run([*stock, "export", path, CHECKPOINT, str(CONTEXT)], check=True)
    commands["stock"] = [*stock, "generate", path]

    rounds = [{name: generate(commands[name], prompt) for name in commands} for _ in range(ROUNDS)]
    print("| program | file, MB | peak memory, MB | tokens a second | f32 PyTorch's choice |")
    print("|---|--:|--:|--:|--:|")
    for name, command in commands.items():
        speed, megabytes, tokens = max(each[name] for each in rounds)
        size, same = command[-1].stat().st_size / 1e6, agreement(model, prompt, tokens)
        print(f"| {name} | {size:.0f} | {megabytes:.0f} | {speed:.0f} | {same} of {len(tokens)} |")
        if name == "f32" and same < len(tokens):
            sys.exit(f"{name}: the same model in PyTorch gives other tokens")


if __name__ == "__main__":
    main()
