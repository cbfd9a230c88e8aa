"""A user's own frozen Keras model, or recurrent cell, in place of our fixed network."""
