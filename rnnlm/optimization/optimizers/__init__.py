"""The methods that update the weights, and the state that they keep."""
