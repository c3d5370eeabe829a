"""What surrounds a network, lowered whole and run on our kernels alone."""

import torch
import torch.nn.functional as F
import torchvision
from graphs import instructions
from models import Function
from torch.export import Dim, export

import etbridge
from etbridge.ops.kernels import our_kernels

WINDOW = torch.hann_window(400)


def verified(model, *calls, dynamic_shapes=None):
    """The kernels of the model, which is shown to be right on each call, and to need no stock."""
    shapes = dynamic_shapes and [dynamic_shapes]
    exported = export(model, calls[0], dynamic_shapes=shapes)
    lowered = etbridge.lower(exported)
    kernels = [name.rstrip(".") for name in instructions(lowered)]
    built_in = ("executorch_prim::", "aten::sym_size", "aten::_local_scalar_dense")
    assert {name for name in kernels if not name.startswith(built_in)} <= our_kernels()
    etbridge.verify(lowered, exported, list(calls), tolerance=2e-5)
    return kernels


def test_a_mel_front_end():
    def mel(audio, window, filters):
        spectrum = torch.stft(audio, 400, 160, window=window, return_complex=True)
        levels = (filters @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) + 4) / 4

    model = Function(mel, window=WINDOW, filters=torch.rand(80, 201))
    samples = {1: 160 * Dim("frames", min=4, max=100)}
    calls = [(torch.randn(2, length),) for length in (4000, 16000, 800)]
    assert "aten::_fft_r2c.out" in verified(model, *calls, dynamic_shapes=(samples,))


def test_an_inverse_stft():
    def vocoder(size, angle, window):
        return torch.istft(torch.polar(size, angle), 400, 100, window=window)

    frames = {2: Dim("frames", min=5, max=50)}
    calls = [(torch.rand(1, 201, count), torch.randn(1, 201, count)) for count in (11, 50)]
    kernels = verified(Function(vocoder, window=WINDOW), *calls, dynamic_shapes=(frames, frames))
    assert "aten::_fft_c2r.out" in kernels


def test_a_batch_of_inverse_stfts_and_other_ways_to_complex_numbers():
    def vocoder(size, angle, window):
        turned = size * (angle.cos() + 1j * angle.sin())
        frames = torch.fft.irfft(turned.conj(), 8, dim=1) * window[:, None]
        return (
            torch.istft(size * torch.exp(1j * angle), 8, 2, window=window, length=40),
            torch.istft(torch.complex(size[:1], angle), 8, 3, 5, normalized=True, length=19),
            torch.istft(turned[0], 8, center=False),
            F.fold(frames, (1, 28), (1, 8), stride=(1, 2)),
            turned.angle(),
        )

    call = torch.rand(2, 5, 11) + 0.1, torch.rand(2, 5, 11) * 6 - 3
    kernels = verified(Function(vocoder, window=torch.hamming_window(8)), call)
    assert sum(name.startswith("aten::index_put") for name in kernels) == 4


def test_nucleus_sampling():
    def sample(logits, chance):
        logits = logits.masked_fill(logits < logits.topk(5000).values[:, -1:], -torch.inf)
        ranked, tokens = logits.sort(stable=True, descending=True)
        odds = (ranked / 0.7).softmax(-1)
        odds = odds.masked_fill(odds.cumsum(-1) - odds > 0.9, 0)
        sums = odds.cumsum(-1)
        return tokens.gather(-1, (sums < chance * sums[:, -1:]).sum(-1, keepdim=True))

    calls = [(torch.randn(2, 256_000) * 4, torch.rand(2, 1)) for _ in range(3)]
    assert "aten::sort.values_stable" in verified(Function(sample), *calls)


def test_the_decoding_of_a_detector():
    def decode(offsets, logits, anchors):
        centres, sides = anchors + offsets[:, :2], 8 * offsets[:, 2:].exp()
        boxes = torch.cat([centres - sides, centres + sides], 1).clamp(0, 64)
        scores, best = logits.sigmoid().flatten().topk(200)
        (likely,) = torch.where(scores > 0.9)
        scores, best = scores[likely], best[likely]
        boxes, labels = boxes[best // 3], best % 3
        kept = torchvision.ops.nms(boxes + 100 * labels[:, None], scores, 0.4)[:20]
        return boxes[kept], scores[kept], labels[kept]

    def best_of_each_class(offsets, logits, anchors):
        scores, labels = logits.max(1)
        boxes = torch.cat([anchors, anchors + 8 * offsets[:, 2:].exp()], 1)
        return torchvision.ops.batched_nms(boxes, scores, labels, 0.3)

    def both(*inputs, anchors):
        return *decode(*inputs, anchors), best_of_each_class(*inputs, anchors)

    # Many boxes are likely, a few, and none.
    calls = [(torch.randn(300, 4) / 4, torch.randn(300, 3) + shift) for shift in (1, -0.3, -9)]
    kernels = verified(Function(both, anchors=torch.rand(300, 2) * 64), *calls)
    assert kernels.count("etbridge::nms.out") == 2


def test_resizing_stays_whole():
    def resize(x):
        return (
            F.interpolate(x, (5, 12), mode="bicubic", align_corners=True),
            F.interpolate(x, scale_factor=(2, 1.7), mode="bicubic"),
            F.interpolate(x, (4, 3), mode="bicubic", antialias=True),
            F.interpolate(x, scale_factor=0.6, mode="bilinear", antialias=True),
        )

    sizes = {2: Dim("height", min=8, max=40), 3: Dim("width", min=8, max=40)}
    calls = [(torch.randn(1, 3, *size),) for size in ((9, 11), (40, 23))]
    kernels = verified(Function(resize), *calls, dynamic_shapes=(sizes,))
    assert len([name for name in kernels if name.endswith(".out")]) == 4


def test_transforms_that_outgrow_the_stack_get_a_workspace():
    def transform(x, images):
        spectra = (
            torch.fft.rfft(x[:2048]),
            torch.fft.rfft(x),
            torch.fft.ifft(torch.fft.fft(x[:1031])),
            torch.fft.rfft2(images),
        )
        return *map(torch.view_as_real, spectra), torch.fft.irfft2(spectra[-1] * 2, (6, 9))

    kernels = verified(Function(transform), (torch.randn(10007), torch.randn(2, 6, 9)))
    assert [name for name in kernels if "fft" in name] == [
        "aten::_fft_r2c.out",
        *["etbridge::fft.out"] * 5,
    ]
