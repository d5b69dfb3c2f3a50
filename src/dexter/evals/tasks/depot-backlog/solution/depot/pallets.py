def stack(weights, most_kg, most_boxes):
    """Fill pallets with boxes in their order, starting another when a limit would be passed.

    No pallet is empty. A box that is heavier than `most_kg` raises ValueError.
    """
    pallets, current = [], []
    for weight in weights:
        if weight > most_kg:
            raise ValueError(f"a box of {weight} kg is too heavy")
        if sum(current) + weight > most_kg or len(current) == most_boxes:
            pallets.append(current)
            current = []
        current.append(weight)
    return [*pallets, current] if current else pallets
