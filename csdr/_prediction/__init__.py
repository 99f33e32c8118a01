"""From a table as users hold it to predictions: the encoder, held-out scores and the link."""
