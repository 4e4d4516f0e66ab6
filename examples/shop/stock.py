class Stock:
    def __init__(self, on_hand):
        self.on_hand = on_hand
        self.held = 0

    def reserve(self, wanted):
        """Hold some items for an order."""
        left = self.on_hand - self.held
        if wanted > left:
            raise ValueError("not enough stock")
        self.held += wanted
