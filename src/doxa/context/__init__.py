"""What the model is told. `select.py` chooses the items for an occasion, and `render.py` writes them."""
