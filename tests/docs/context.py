"""What the manual's Python fragments take for granted."""

batches = [1, 2, 3]


def train(batch):
    return 1 / len(bytearray(batch * 100_000))
