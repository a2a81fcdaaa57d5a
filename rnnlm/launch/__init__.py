"""Ways to run jobs. Nothing here knows what a model is."""
