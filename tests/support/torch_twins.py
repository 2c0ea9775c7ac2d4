"""One architecture with the data and the names of a seed. Runs in PyTorch's environment."""

import numpy as np
import torch
from private_data import PrivateData
from torch import nn
from torch.nn import functional


def network(data):
    def tensor(array):
        return torch.from_numpy(np.array(array))

    table, rows, columns, mask, offsets, gate, speaker, repeats, bags = (data.name() for _ in range(9))
    word, padding, fill, row, start, shift, first = (data.id(20, 900) for _ in range(7))
    column, window, modulus = data.id(5, 99), data.id(20, 90), data.id()
    threshold, slope, gain, low, high, origin = (data.number(*r) for r in [(3, 9)] * 3 + [(-9, 1), (2, 9), (1, 1.9)])

    class Network(nn.Module):
        def forward(self, x, ids):
            own = self.get_buffer
            weight = self.get_parameter(table)
            return (
                functional.embedding(ids, weight, padding_idx=padding),
                weight[row] + weight[start : start + 3] + weight.narrow(0, first, 3) + weight[own(speaker).item()],
                weight[torch.arange(first, first + 3)] + weight[ids[0] + shift],
                x[:, column] + x[:, window : window + 7].sum(1),
                x[:, own(columns)] + x[:, own(mask)] + x[:, ids[0].sum() + own(offsets)],
                torch.where(ids == word, fill, ids) + torch.isin(ids, own(rows)),
                torch.cond(x.mean() > threshold, torch.neg, torch.abs, (x,)),
                torch.cond(ids.max().item() + shift == word, torch.sin, torch.cos, (x,)),
                torch.cond(x.sum() * own(gate) < gain, torch.tanh, torch.sigmoid, (x,)),
                functional.leaky_relu(x, slope) * gain + functional.threshold(x, threshold, low),
                functional.hardtanh(x, low, high) + functional.softshrink(x, slope) + x.clamp(max=row),
                torch.linspace(row, row + first, 5) + torch.arange(origin, origin + 4.5),
                functional.embedding_bag(own(rows), weight, own(bags)),
                x[0, :4].repeat_interleave(own(repeats), output_size=12),
                weight[(ids == word).long()],
                torch.arange((ids != word).sum().item()),
                weight[ids // own(offsets)[:3]] + weight[ids % modulus],
                functional.cross_entropy(x, ids[:, 0], ignore_index=padding),
            )

    Network.__name__ = Network.__qualname__ = data.name()
    module = Network()
    module.register_parameter(table, nn.Parameter(tensor(data.floats(2000, 4))))
    buffers = {
        rows: data.ids(12),
        columns: data.ids(6, 3, 299),
        mask: data.choice(300, 6),
        offsets: data.ids(6, 5, 99),
        gate: data.floats(),
        speaker: data.id(),
        repeats: data.lengths(4, 12),
        bags: [0, *np.cumsum(data.lengths(4, 12))[:-1]],
    }
    for name, array in buffers.items():
        module.register_buffer(name, tensor(array))
    return module, (tensor(data.floats(2, 300)), tensor(data.rng.integers(3, 50, (2, 3))))


def export_twin(seed, folder):
    module, inputs = network(PrivateData(int(seed)))
    torch.export.save(torch.export.export(module.eval(), inputs), f"{folder}/model.pt2")
    np.savez(f"{folder}/inputs.npz", x=inputs[0].numpy(), ids=inputs[1].numpy())
