"""How a wheeled base stops: a small model of it, and calibrated tubes that last until it rests."""
