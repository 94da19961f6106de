"""The losses that ``loss=`` can name."""

from .._io.nodes import UNSAVED_LOSS
from .._validation.parameters import check_choice
from ._classic import Contrastive, Triplet
from ._lmca import LargeMargin
from ._mlkr import KernelRegression
from ._nca import NeighbourhoodComponents
from ._pairs import FromPairs, PairLoss
from ._protocol import Loss

NAMED_LOSSES: dict[str, Loss] = {
    "lmca": LargeMargin(0.5),
    "nca": NeighbourhoodComponents(),
    "mlkr": KernelRegression(),
    "contrastive": FromPairs(Contrastive()),
    "triplet": FromPairs(Triplet()),
}


def read_loss(loss: str | Loss | PairLoss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, PairLoss):
        return FromPairs(loss)
    if loss == UNSAVED_LOSS:
        raise ValueError("This model was saved without its custom loss. Call set_params(loss=...).")
    check_choice("loss (unless a Loss, or with the methods of a PairLoss)", loss, NAMED_LOSSES)
    return NAMED_LOSSES[loss]
