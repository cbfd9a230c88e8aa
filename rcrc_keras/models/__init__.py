"""Fixed random layers and the readouts solved on top of them."""
