"""Learning the verifier's model. It needs torch, and queries never import it."""
