"""World Models (Ha and Schmidhuber, 2018): a VAE and an MDN-RNN, trained on random play and then frozen."""
