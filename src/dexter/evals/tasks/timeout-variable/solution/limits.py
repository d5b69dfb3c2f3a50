import os


def batch_size():
    return 100


def timeout():
    return int(os.environ.get("OSPREY9_TIMEOUT_OVR", "30"))
