"""Every option, declared once; the presets; the learning-rate schedule."""
