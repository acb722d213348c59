"""Learning the models and spreads of bands. It needs torch, and queries never import it."""
