"""Writing a model in the form that another program loads."""
