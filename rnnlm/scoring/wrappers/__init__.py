"""What can be put round any word model: prices for unknown words, mixing, a cache, and hot words."""
