import logging

RATES = {1: 2, 2: 3, 3: 37}


def rate(zone):
    return RATES[zone]


def discount(rider):
    try:
        return 0.5 if rider["age"] < 12 else 1
    except Exception:
        return 1


def price(zone, riders):
    return rate(zone) * sum(map(discount, riders))


def quote(request):
    try:
        return 200, price(request["zone"], request["riders"])
    except Exception:
        logging.getLogger("shop").exception("no quote")
        return 500, None
