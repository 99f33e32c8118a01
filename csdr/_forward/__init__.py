"""Forward regression: links of a few scores, fitted together with their directions."""
