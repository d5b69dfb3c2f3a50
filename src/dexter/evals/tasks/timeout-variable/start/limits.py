def batch_size():
    return 100


def timeout():
    return 30
