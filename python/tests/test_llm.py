"""Tiny random language models, from `lower_llm` and from the command, against PyTorch."""

import copy
import io
from collections import Counter

import pytest
import tokenizers
import torch
import transformers
from executorch.runtime import Runtime
from graphs import instructions
from transformers import AutoConfig, AutoModelForCausalLM

import etbridge
from etbridge.command import main
from etbridge.llm.quantize import quantize
from etbridge.lowering.progress import begin, showing_progress
from etbridge.ops.kernels import our_kernels

VOCABULARY, CONTEXT = 96, 24
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "max_position_embeddings": 300,
    "initializer_range": 0.15,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
GROUPED = {"intermediate_size": 96, "num_key_value_heads": 2}
WINDOWS = {
    **GROUPED,
    "num_hidden_layers": 2,
    "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention"],
}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.5] * 8, "long_factor": [3.0] * 8}

# name: (the architecture, its options, `weights`, `xnnpack`)
CASES = {
    "gemma 3": ("gemma3_text", {**WINDOWS, "head_dim": 8}, "f32", False),
    "gemma 2": ("gemma2", {**WINDOWS, "head_dim": 8, "attn_logit_softcapping": 0.5}, "f32", False),
    "gemma in bf16": ("gemma", {**GROUPED, "head_dim": 32}, "int8", False),
    "llama in bf16": ("llama", {**GROUPED, "tie_word_embeddings": True}, "int4", False),
    "llama, untied": ("llama", GROUPED, "int4", False),
    "llama, delegated": ("llama", {**GROUPED, "intermediate_size": 40}, "int4", True),
    "llama, delegated in 8 bits": ("llama", GROUPED, "int8", True),
    "llama, delegated in f32": ("llama", GROUPED, "f32", True),
    "mistral": ("mistral", {**GROUPED, "sliding_window": 5}, "f32", False),
    "qwen 2 in bf16": ("qwen2", {**WINDOWS, "use_sliding_window": True}, "f32", False),
    "qwen 3": ("qwen3", {**GROUPED, "head_dim": 8, "hidden_size": 40}, "int4", False),
    "phi": ("phi", GROUPED, "f32", False),
    "phi 3": ("phi3", {**GROUPED, "sliding_window": 5}, "int4", False),
    "phi 3, long": (
        "phi3",
        {**GROUPED, "original_max_position_embeddings": 32, "rope_parameters": LONG_ROPE},
        "f32",
        False,
    ),
    "gpt-2 in f32": ("gpt2", {}, "f32", False),
    "gpt-2 of an odd width, in bf16": ("gpt2", {"hidden_size": 44}, "int4", False),
}


def tiny(architecture, **options):
    config = AutoConfig.for_model(architecture, **copy.deepcopy(SIZES | options))
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    for vector in (each for each in model.parameters() if each.dim() == 1):
        vector.data += 0.2 * torch.randn_like(vector)
    return model


def put_on_grid(model):
    """Gives `model` weights that 4 bits hold exactly, in any groups and along either dimension."""
    for weight in model.parameters():
        if weight.dim() == 2:
            rows, columns = torch.meshgrid(*map(torch.arange, weight.shape), indexing="ij")
            codes = torch.randint(-7, 8, weight.shape).masked_fill((rows + columns) % 8 == 0, -8)
            weight.data = codes / 32


def forward_of(program):
    etbridge.register_kernels()
    method = Runtime.get().load_program(program.buffer).load_method("forward")
    return lambda tokens, start: method.execute([tokens, start + torch.arange(tokens.shape[1])])[0]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sweep
@torch.no_grad()
def test_an_architecture_gives_pytorchs_logits(name):
    architecture, options, weights, xnnpack = CASES[name]
    model = tiny(architecture, **options)
    if weights != "f32":
        put_on_grid(model)
    if name.endswith("in bf16"):
        model.bfloat16()
    before = repr(model), repr(model.config), copy.deepcopy(model.state_dict())
    program = etbridge.lower_llm(model, weights, CONTEXT, xnnpack)
    assert model.training and (repr(model), repr(model.config)) == before[:2]
    torch.testing.assert_close(model.state_dict(), before[2], rtol=0, atol=0)

    calls = Counter(instructions(program))
    assert bool(calls["XnnpackBackend"]) == xnnpack
    assert bool(calls["etbridge::linear_dynamic.out"]) == (weights != "f32")
    assert weights == "f32" or not calls["etbridge::linear_fused.out"]
    stock = {name for name in calls.keys() - our_kernels() if name.startswith("aten::")}
    assert stock <= {"aten::sym_size.int", "aten::index_put_."}
    assert calls["etbridge::rotary.out"] == 2 * model.config.num_hidden_layers * (
        architecture != "gpt2"
    )
    # No gate needs a product of its own. These make the rotary angles, and scale Gemma's tokens.
    products = {"gpt2": 0, "gemma": 2, "gemma2": 2, "gemma3_text": 3}.get(architecture, 1)
    assert calls["aten::mul.out"] <= products

    # What is left is the rounding of activations, and the delegate's other grid for weights.
    allowed = 1e-4 if weights == "f32" else 0.3 if xnnpack and weights == "int4" else 0.05
    forward = forward_of(program)
    for pieces in ([CONTEXT], [9, 1, 1, 7, 1], [1, 2]):
        text = torch.randint(VOCABULARY, (1, sum(pieces)))
        wanted, start = model.eval().float()(text).logits, 0
        for piece in text.split(pieces, 1):
            found, start = forward(piece, start), start + piece.shape[1]
            assert found.shape == (1, VOCABULARY)
            assert (found - wanted[:, start - 1]).norm() < allowed * wanted[:, start - 1].norm()
    with pytest.raises(RuntimeError):
        forward(text, CONTEXT - 2)


@pytest.mark.parametrize("magnitude", [1e-7, 1, 1e7])
def test_4_bits_keep_each_groups_largest_weight(magnitude):
    matrix = torch.randn(1825, 70) * magnitude
    matrix[3] = 0
    found = quantize(matrix, 4).as_packed(70).dequantize()
    for ours, given in zip(found.split(32, 1), matrix.split(32, 1), strict=True):
        largest, place = given.abs().max(1, keepdim=True)
        assert ((ours - given).gather(1, place).abs() <= largest / 1000).all()
        # Only what is nearly as large, with the other sign, is more than half a step off.
        step = largest / 8 * 1.01
        assert ((ours - given).abs() <= torch.where(given.abs() > 7.4 * step, step, step / 2)).all()


def test_what_it_cannot_take_is_refused():
    model = tiny("llama", **GROUPED)
    with pytest.raises(TypeError, match=r"expected a causal language model .* got LlamaModel"):
        etbridge.lower_llm(model.model)
    with pytest.raises(ValueError, match="weights: expected one of int4, int8, f32, got 'f16'"):
        etbridge.lower_llm(model, "f16")
    with pytest.raises(ValueError, match="context: expected 8 tokens or more, got 0"):
        etbridge.lower_llm(model, context=0)
    with pytest.raises(ValueError, match="not all finite"):
        quantize(torch.tensor([[1.0, torch.nan]]), 4)
    with pytest.raises(etbridge.LoweringError, match="MambaForCausalLM: it has other state"):
        etbridge.lower_llm(tiny("mamba"))
    model.model.norm.register_forward_hook(lambda _, __, x: x.cumsum(1))
    with pytest.raises(etbridge.LoweringError, match="LlamaForCausalLM: its logits change"):
        etbridge.lower_llm(model)


def save_checkpoint(folder):
    """A model with a tokenizer that has a token for each printable letter."""
    letters = ["<pad>", "<s>", "</s>", *map(chr, range(33, 30 + VOCABULARY))]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({c: i for i, c in enumerate(letters)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)
    model = tiny("llama", **GROUPED).eval()
    model.save_pretrained(folder)
    wrapped.save_pretrained(folder)
    return model, wrapped


def test_from_a_checkpoint_to_text_in_the_runner(tmp_path, capsys):
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner

    model, tokenizer = save_checkpoint(tmp_path / "checkpoint")
    output = tmp_path / "chat.pte"
    main(["llm", str(tmp_path / "checkpoint"), "-o", str(output), "--weights", "f32"])
    files = {path.name for path in tmp_path.iterdir()}
    assert files == {"checkpoint", "chat.pte", "chat.tokenizer.json"}
    main(["report", str(output)])
    assert "2 etbridge::rotary" in capsys.readouterr().out

    etbridge.register_kernels()
    runner = TextLLMRunner(str(output), str(tmp_path / "chat.tokenizer.json"))
    # The first is longer than one call.
    for prompt in ("".join(map(chr, torch.randint(97, 123, (270,)))), "hello"):
        given = torch.tensor([tokenizer.encode(prompt)])
        wanted = model.generate(given, max_new_tokens=6, do_sample=False)[0, given.shape[1] :]
        pieces = []
        runner.reset()
        runner.generate(
            prompt, GenerationConfig(echo=False, max_new_tokens=6, temperature=0), pieces.append
        )
        assert "".join(pieces) == tokenizer.decode(wanted)

    output.write_bytes(output.read_bytes()[:2000])
    with pytest.raises(SystemExit, match="is damaged or cut short"):
        main(["report", str(output)])


def test_a_failed_command_leaves_no_file(tmp_path):
    checkpoint, output = tmp_path / "checkpoint", tmp_path / "out/chat.pte"

    def refused(reason):
        with pytest.raises(SystemExit, match=reason):
            main(["llm", str(checkpoint), "-o", str(output)])

    refused("expected a file in a folder that exists")
    output.parent.mkdir()
    output.write_text("older")
    refused("cannot load .*checkpoint")
    tiny("llama", **GROUPED).save_pretrained(checkpoint)
    refused("cannot load .*tokenizer")
    model, _ = save_checkpoint(checkpoint)
    model.model.save_pretrained(checkpoint)
    refused("it lacks 'lm_head.weight'")
    tiny("mamba").save_pretrained(checkpoint)
    refused("cannot lower MambaForCausalLM")
    assert [path.read_text() for path in output.parent.iterdir()] == ["older"]
    with pytest.raises(SystemExit, match="is not an ExecuTorch program"):
        main(["report", str(output)])


@pytest.mark.parametrize(("is_terminal", "delay"), [(True, 0), (True, 60), (False, 0)])
def test_progress_shows_on_a_terminal_once_a_job_is_long(monkeypatch, is_terminal, delay):
    monkeypatch.setattr("sys.stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    with showing_progress(delay), showing_progress(30):
        begin("folding")
    assert ("step 1: folding" in screen.getvalue()) == (is_terminal and not delay)
    assert bool(screen.getvalue()) == (is_terminal and not delay)
