"""The default for pictures: random colour and edge filters, pooled and whitened, under sine units."""
