"""`EmbeddingAdapter` beside pytorch-metric-learning, on embeddings that played no part in tuning.

The protocol is that of `bench.adapter`. It needs ``torch``, ``transformers`` and
``pytorch-metric-learning``, and downloads two encoders. ``--texts`` is the ``banking_data`` folder
of PolyAI's Banking77.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_metric_learning.losses import SupConLoss
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer

from . import data
from .adapter import File, Learner, adapter, retrieval_table

TEXT_ENCODER = "intfloat/e5-small-v2"
IMAGE_ENCODER = "microsoft/resnet-50"


@torch.no_grad()
def banking(folder: Path) -> File:
    parts = [
        pd.read_csv(folder / name).groupby("category").head(20).assign(is_test=name == "test.csv")
        for name in ("train.csv", "test.csv")
    ]
    rows = pd.concat(parts).sort_values("text", key=lambda texts: texts.str.len())
    tokenizer = AutoTokenizer.from_pretrained(TEXT_ENCODER)
    encoder = AutoModel.from_pretrained(TEXT_ENCODER)
    sums = []
    for texts in np.array_split(("query: " + rows.text).to_numpy(), 60):
        tokens = tokenizer(list(texts), padding=True, return_tensors="pt")
        sums.append((encoder(**tokens)[0] * tokens["attention_mask"][..., None]).sum(1))
    y = rows.category.to_numpy(str)
    return {"X": normalize(torch.cat(sums)), "y": y, "is_test": rows.is_test.to_numpy()}


@torch.no_grad()
def garments(directory: Path | None) -> File:
    """1,000 Fashion-MNIST images at 96 pixels, of which the last 600 test."""
    file = data.load("fashion_mnist_test", directory)
    images = torch.tensor(file["X"][:1000].reshape(-1, 1, 28, 28) / 255, dtype=torch.float32)
    images = torch.nn.functional.interpolate((images - 0.45) / 0.225, size=96, mode="bilinear")
    encoder = AutoModel.from_pretrained(IMAGE_ENCODER)
    parts = [encoder(own.expand(-1, 3, -1, -1)).pooler_output for own in images.split(50)]
    X = normalize(torch.cat(parts).flatten(1))
    return {"X": X, "y": file["y"][:1000], "is_test": np.arange(1000) >= 400}


def torch_loop(n_steps: int) -> Learner:
    """A linear layer from the identity, under SupConLoss with its defaults and Adam's."""

    def learn(X: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        rows = torch.tensor(X)
        labels = torch.tensor(np.unique(y, return_inverse=True)[1])
        W = torch.eye(X.shape[1], requires_grad=True)
        optimiser = torch.optim.Adam([W])
        for _ in range(n_steps):
            optimiser.zero_grad()
            SupConLoss()(rows @ W.T, labels).backward()
            optimiser.step()
        return lambda other: other @ W.detach().numpy().T

    return learn


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--texts", type=Path, required=True)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    files = {"Banking77, E5": banking(args.texts), "garments, ResNet": garments(args.data)}
    if args.data is not None:
        files["Banking77, MiniLM"] = data.load("banking77_minilm", args.data)
    learners = {
        "EmbeddingAdapter()": adapter(),
        "n_components=64": adapter(n_components=64),
        "PyTorch, 10 steps": torch_loop(10),
        "PyTorch, 50 steps": torch_loop(50),
    }
    print(retrieval_table(files, learners, 2, tune=False))


if __name__ == "__main__":
    main()
