"""Which epochs a training may keep, by the number of its validation nodes."""

FEW_TO_VALIDATE = 50  # On fewer nodes, a barely trained model often has the best score by luck.
WARM_UP = 100  # the epochs that are then passed over, unless that is more than half of all


def earliest_checkpoint(validation_nodes: int, epochs: int) -> int:
    return min(WARM_UP, (epochs + 1) // 2) if validation_nodes < FEW_TO_VALIDATE else 0
