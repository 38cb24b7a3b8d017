"""IMRL: a recommender that learns long-term reward by interaction. Training it needs the `imrl` extra."""
