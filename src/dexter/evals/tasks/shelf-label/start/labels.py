def shelf_label(aisle, shelf):
    return aisle.upper() + "-" + shelf


def aisle_of(label):
    return label.partition("-")[0].lower()
