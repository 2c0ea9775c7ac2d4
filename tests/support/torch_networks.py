"""Small networks that use what a cut or a scramble could break. Runs in PyTorch's environment."""

import collections

import numpy as np
import torch
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim
from torch.nn import functional

Pair = collections.namedtuple("secret_Pair", "secret_left secret_right")


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape).astype("f4"))


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.secret_matrix = nn.Parameter(normal(24, 24))

    def forward(self, secret_input):
        return (functional.elu(secret_input @ self.secret_matrix) + secret_input).tanh()


class Writes(nn.Module):
    """Nothing reads the results of its writes, so only shared memory carries them."""

    def __init__(self):
        super().__init__()
        self.history = nn.Buffer(normal(4, 6, seed=1))

    def forward(self, x):
        y = x.sin()
        column = y[:, 2]
        before = column.exp()
        y[0] = 5
        y.t()[1:3].mul_(x[:, 0])
        self.history[1:] = self.history[:-1].clone()
        x[3].zero_()
        with torch.no_grad():
            y[2] += 1
            before = before * 2
        return (y * self.history + x).cos(), column + before, y


class Shift(nn.Module):
    """Inductor 2.13 drops the clone, so the rows overwrite each other."""

    def __init__(self):
        super().__init__()
        self.secret_history = nn.Buffer(normal(8, 32, seed=1))

    def forward(self, x):
        self.secret_history[1:] = self.secret_history[:-1].clone()
        return x.sigmoid() * self.secret_history


class Layouts(nn.Module):
    """Strides, several results, and types that NumPy lacks."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        self.turned = nn.Parameter(normal(5, 6, seed=2).t())
        self.spread = nn.Buffer(normal(1, 5, seed=3).expand(6, 5), persistent=False)
        self.norm = nn.BatchNorm2d(4)

    def forward(self, image):
        features = self.norm(self.conv(image))
        rows = features.permute(0, 2, 3, 1).view(-1, 6)  # Only channels-last data allows this view.
        first, second, _ = (rows @ (self.turned + self.spread)).split([2, 2, 1], dim=1)
        largest, where = first.max(dim=1)
        picked = second[where].bfloat16().mul(3).float()
        return largest.masked_fill(where == 0, -float("inf")).exp(), torch.cat([picked, second[:, :1].expand(-1, 2)])


class Sizes(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(12, 12)

    def forward(self, secret_tokens):
        batch, length, _ = secret_tokens.shape
        flat = self.linear(secret_tokens).reshape(batch * length, 3, 4).transpose(0, 1).softmax(-1)
        positive = flat[flat > 0.3]
        count = (flat > 0.3).sum().item()
        torch._check(count >= 1, lambda: "secret_message")
        mean = positive.sum() / count + torch.ones(count).sum() * flat.max().item()
        return flat.transpose(0, 1).reshape(batch, length, 12) * mean + torch.arange(length)[:, None], length * 2


class Bodies(nn.Module):
    def __init__(self):
        super().__init__()
        self.secret_inner = nn.Linear(6, 6)

    def forward(self, x):
        x = torch.cond(x.sum() > -100, lambda x: self.secret_inner(x).erf(), lambda x: x.cos(), (x,))
        _, x = while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x.sin() * 2), (torch.tensor(0), x))
        last, sums = scan(lambda carry, row: (carry + row, carry * row), torch.zeros(6), x.neg())
        x = map_rows(lambda row, last: row.atan() + last, sums, last)
        with torch.autocast("cpu", torch.bfloat16):
            x = self.secret_inner(x)
        return torch.vmap(lambda row: row.dot(row))(x.float()).sqrt()


class Rows(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50000, 2, padding_idx=48213)
        self.speakers = nn.Parameter(normal(900, 2))

    def forward(self, ids):
        x = self.words(ids).sum((0, 1)) + self.words.weight[27751] + self.speakers[613] + self.speakers[-1]
        return (self.words.weight @ x)[39177] + self.words.weight[41999:42001].sum() + torch.arange(0.1357913, 2)


class Items(nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = nn.Parameter(torch.tensor([0.918273, 0.364554]))
        self.tokens = nn.Buffer(torch.tensor([43219, 38291]))
        self.length = nn.Buffer(torch.tensor(3))

    def forward(self, ids):
        ids = torch.where(ids == 0, self.tokens[0].item() + 1, ids)
        return ids * (self.gains[0].item() * 2), torch.zeros(self.length.item() * 2)


class Formulas(nn.Module):
    """Each index fits only as long as the numbers of its formula stay."""

    def __init__(self):
        super().__init__()
        self.near = nn.Embedding(21, 2)
        self.buckets = nn.Embedding(12, 2)

    def forward(self, ids):
        distance = torch.arange(40)[None] - torch.arange(40)[:, None]
        far = (6 + (distance.abs() / 6).log() / np.log(100 / 6) * 6).long().clamp(max=11)
        bucket = torch.where(distance.abs() < 6, distance.abs(), far)
        frames = ((ids >= 0).sum() * 11 - 10) // 5
        classes = functional.one_hot(ids % 11, 11)
        return self.near(distance.clamp(-10, 10) + 10) + self.buckets(bucket) + self.near(frames), classes


class Secrets(nn.Module):
    def __init__(self):
        super().__init__()
        storage = normal(4000, seed=4)
        self.secret_window = nn.Buffer(storage[2000:2024])
        self.secret_table = nn.Embedding(50, 24)
        self.secret_head = nn.Linear(24, 50, bias=False)
        self.secret_head.weight = self.secret_table.weight
        self.secret_unused = nn.Parameter(normal(40, seed=5))
        self.secret_attribute = normal(24, seed=6)

    def forward(self, secret_ids, secret_mode, *, secret_options):
        x = self.secret_table(secret_ids) * self.secret_window + self.secret_attribute  # secret_comment
        x = x.masked_fill((secret_ids == 31337)[..., None], 0.7654321) * secret_options["secret_gain"]
        torch._assert_async(x.isfinite().all(), "secret_message")
        return {"secret_key": Pair(self.secret_head(x) / len(secret_mode), None)}


@torch.library.custom_op("vendor::shift", mutates_args=["state"])
def shift(state: torch.Tensor, label: str) -> None:
    state.add_(len(label) + 1)


class Custom(nn.Module):
    def forward(self, x):
        y = x.exp()
        shift(y[0], "secret_label")
        return y.log()


def exports():
    """Each program with its flat inputs, by name."""
    torch.manual_seed(0)
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="secret_module.secret_Pair")
    ids = torch.from_numpy(np.random.default_rng(7).integers(0, 50, (2, 5)))
    free = [{0: Dim("secret_batch", max=64), 1: Dim("secret_length", max=64)}]
    recipes = {
        "plain": (Plain, (normal(2, 24, seed=8),), {}),
        "writes": (Writes, (normal(4, 6),), {}),
        "shift": (Shift, (normal(8, 32),), {}),
        "layouts": (Layouts, (normal(2, 3, 5, 5),), {}),
        "sizes": (Sizes, (normal(3, 5, 12),), {"dynamic_shapes": free}),
        "bodies": (Bodies, (normal(4, 6),), {}),
        "secrets": (Secrets, (ids, "secret_word"), {"kwargs": {"secret_options": {"secret_gain": normal(24, seed=9)}}}),
        "rows": (Rows, (ids,), {}),
        "items": (Items, (ids,), {}),
        "formulas": (Formulas, (ids,), {}),
        "custom": (Custom, (normal(4, 6),), {}),
    }
    for name, (network, arguments, options) in recipes.items():
        program = torch.export.export(network().eval(), arguments, **options)
        given = [x for x in torch.utils._pytree.tree_leaves((arguments, options.get("kwargs"))) if torch.is_tensor(x)]
        names = [name for name in program.graph_signature.user_inputs if name != "secret_word"]
        inputs = {port: x.numpy().copy() for port, x in zip(names, given, strict=True)}
        yield name, program, inputs
        if name == "formulas":
            yield "decomposed", program.run_decompositions(), inputs
        if name == "writes":
            yield "functional", program.run_decompositions(), inputs
