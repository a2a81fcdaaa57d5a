"""From splits to minibatches with their word samples."""
