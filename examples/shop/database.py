def connect(host, password):
    raise ConnectionError(f"cannot reach postgres://shop:{password}@{host}/orders")
