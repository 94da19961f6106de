"""From raw text to a faiss index: adapt a frozen encoder, so that a search finds the same request.

It needs ``pip install ".[examples]"``, and downloads the encoder (90 MB) on first use.
"""

from collections.abc import Sequence
from itertools import product

import faiss
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import mtml

ENCODER = "Xenova/all-MiniLM-L6-v2"
tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))


def encode(texts: Sequence[str]) -> np.ndarray:
    """The mean of each text's token vectors, at unit length: (n_texts, 384)."""
    tokens = tokenizer.encode_batch(list(texts), padding=Padding())
    ids = np.array([own.ids for own in tokens])
    mask = np.array([own.attention_mask for own in tokens])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    sums = np.einsum("ntd,nt->nd", session.run(None, inputs)[0], mask.astype(np.float32))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


# The encoder groups these by the thing that they mention. A help desk wants them by request.
REQUESTS = {
    "refund": ["I want my money back for the {}", "please refund the {}", "can I return the {}?"],
    "delivery": ["where is my {}?", "the {} has not arrived", "when will you ship the {}?"],
    "repair": ["my {} is broken", "the {} stopped working", "who can fix my {}?"],
    "price": ["how much is the {}?", "is the {} on sale?", "what does a {} cost?"],
}


def messages(things: list[str]) -> tuple[np.ndarray, np.ndarray]:
    rows = [
        (wording.format(thing), request)
        for request, wordings in REQUESTS.items()
        for wording, thing in product(wordings, things)
    ]
    texts, labels = zip(*rows, strict=True)
    return encode(texts), np.array(labels)


def precision(vectors: np.ndarray, labels: np.ndarray) -> float:
    """The share of each message's five nearest others that make the same request."""
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    _, found = index.search(vectors, 6)
    return float(np.mean(labels[found[:, 1:]] == labels[:, None]))


E, y = messages(["kettle", "laptop", "bicycle", "camera", "sofa", "watch", "printer", "tent"])
E_new, y_new = messages(["guitar", "toaster", "drone", "lawn mower"])

adapter = mtml.EmbeddingAdapter(n_components=16).fit(E, y)
raw = precision(E_new, y_new)
adapted = precision(adapter.transform(E_new), y_new)
print(f"Precision at 5: {raw:.2f} raw in 384 dimensions, {adapted:.2f} adapted in 16")

# A service needs no mtml: it multiplies by one matrix, and scales to unit length.
np.save("adapter.npy", adapter.components_[0].astype(np.float32))
exported = E_new @ np.load("adapter.npy").T
faiss.normalize_L2(exported)
