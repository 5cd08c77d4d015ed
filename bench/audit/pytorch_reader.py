"""A small convolutional CTC reader in PyTorch, tuned for speed on a CPU: the audit's peer.

It holds out every fifth image of a directory, and prints its solve rate on those and its training time.
"""

import argparse
import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

INPUT_SIZE = (128, 32)
BATCH_SIZE = 16
LEARNING_RATE = 0.01
#: The maximum deviation of each entry of an image's affine map from the identity.
MAX_WARP = torch.tensor([[0.08, 0.03, 0.05], [0.15, 0.08, 0.12]])


def load_image(path: Path) -> Tensor:
    """Composites an image on white, in greyscale with zero mean and unit variance."""
    source = Image.open(path).convert("RGBA")
    background = Image.new("RGBA", source.size, "white")
    background.alpha_composite(source)
    grey = torch.from_numpy(numpy.array(background.convert("L").resize(INPUT_SIZE, Image.Resampling.BILINEAR))).float()
    return ((grey - grey.mean()) / (grey.std() + 0.001)).unsqueeze(0)


def create_convolution(inputs: int, outputs: int, size: tuple[int, int] = (3, 3)) -> list[nn.Module]:
    """A window of an even height is not padded, and so folds the rows into one."""
    padding = (size[0] // 2 if size[0] % 2 else 0, size[1] // 2)
    return [nn.Conv2d(inputs, outputs, size, padding=padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


class CtcNetwork(nn.Module):
    """Gives each class's log-probability in each of 32 columns, as `[column, image, class]`."""

    def __init__(self, classes: int, wide: bool) -> None:
        super().__init__()
        layers = []
        for inputs, outputs, pool in [(1, 16, (2, 2)), (16, 32, (2, 2)), (32, 64, (2, 1))]:
            layers += [*create_convolution(inputs, outputs), nn.MaxPool2d(pool)]
        self.trunk = nn.Sequential(*layers, *create_convolution(64, 64), *create_convolution(64, 128, (4, 3)))
        self.neighbours = nn.Sequential(*create_convolution(128, 128, (1, 7))) if wide else None
        self.scores = nn.Conv2d(128, classes, 1)
        # An initial bias toward the blank, which most columns emit.
        nn.init.constant_(self.scores.bias[:1], 3)

    def forward(self, images: Tensor) -> Tensor:
        columns = self.trunk(images)
        if self.neighbours is not None:
            columns = columns + self.neighbours(columns)
        scores = self.scores(functional.dropout(columns, 0.1, self.training))
        return scores.squeeze(2).permute(2, 0, 1).log_softmax(-1)


def iter_batches(count: int) -> Iterator[list[int]]:
    indices = itertools.chain.from_iterable(torch.randperm(count).tolist() for _ in itertools.count())
    while True:
        yield list(itertools.islice(indices, BATCH_SIZE))


def train_network(network: CtcNetwork, images: Tensor, labels: list[list[int]], steps: int) -> float:
    """Returns the seconds that the steps took."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.2)
    start_time = time.perf_counter()
    for batch in itertools.islice(iter_batches(len(images)), steps):
        maps = torch.eye(2, 3) + MAX_WARP * torch.empty(BATCH_SIZE, 2, 3).uniform_(-1, 1)
        grid = functional.affine_grid(maps, [BATCH_SIZE, *images.shape[1:]], align_corners=False)
        columns = network(functional.grid_sample(images[batch], grid, padding_mode="border", align_corners=False))
        targets = torch.tensor([symbol for index in batch for symbol in labels[index]])
        lengths = [len(columns)] * BATCH_SIZE, [len(labels[index]) for index in batch]
        optimiser.zero_grad()
        functional.ctc_loss(columns, targets, *lengths, reduction="sum").div(BATCH_SIZE).backward()
        optimiser.step()
        schedule.step()
    return time.perf_counter() - start_time


def encode_label(label: list[int], classes: int) -> int:
    """A label as one number, with a digit for each symbol."""
    return sum(symbol * classes**power for power, symbol in enumerate(reversed(label)))


def decode_viterbi(columns: Tensor, lengths: list[int]) -> int:
    """Returns the encoded label of the most probable path that emits one of `lengths` symbols."""
    classes = torch.arange(columns.shape[1])
    # A state is how many symbols were read, and the last column's class.
    score = torch.full((max(lengths) + 1, len(classes)), -torch.inf)
    score[0, 0] = 0
    label = torch.zeros_like(score, dtype=torch.int64)
    for column in columns:
        # A symbol is new if the class before it was another. The blank is never new.
        emitted, before = (score.unsqueeze(1) + (1 - torch.eye(len(classes))).log()).max(2)
        emitted, extended = emitted.roll(1, 0), (label.gather(1, before) * len(classes) + classes).roll(1, 0)
        emitted[0], emitted[:, 0] = -torch.inf, -torch.inf
        score[:, 0], before = score.max(1)
        label[:, 0] = label.gather(1, before.unsqueeze(1)).squeeze(1)
        label, score = torch.where(emitted > score, extended, label), torch.maximum(emitted, score) + column
    return int(label[lengths].flatten()[score[lengths].argmax()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="images named ANSWER.png or ANSWER_N.png")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--wide", action="store_true", help="add a layer that sees seven columns")
    parser.add_argument("--fold", type=int, default=4, help="which fifth to hold out")
    options = parser.parse_args()
    torch.manual_seed(0)
    files = sorted(options.directory.iterdir())
    answers = [file.stem.partition("_")[0] for file in files]
    symbols = {symbol: index for index, symbol in enumerate(sorted(set("".join(answers))), start=1)}
    labels = [[symbols[symbol] for symbol in answer] for answer in answers]
    images, classes = torch.stack([load_image(file) for file in files]), len(symbols) + 1
    held_out = slice(options.fold % 5, None, 5)
    train_indices = [index for index in range(len(files)) if index % 5 != held_out.start]

    network = CtcNetwork(classes, options.wide).to(memory_format=torch.channels_last)
    seconds = train_network(network, images[train_indices], [labels[index] for index in train_indices], options.steps)
    lengths = sorted({len(labels[index]) for index in train_indices})
    with torch.inference_mode():
        tests = zip(network.eval()(images[held_out]).unbind(1), labels[held_out], strict=True)
        solved = [decode_viterbi(columns, lengths) == encode_label(label, classes) for columns, label in tests]
    print(json.dumps({"solve_rate": sum(solved) / len(solved), "train_seconds": seconds}))


if __name__ == "__main__":
    main()
