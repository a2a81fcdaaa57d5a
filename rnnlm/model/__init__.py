"""The network and the embedding. Only the modules that compute import torch."""
