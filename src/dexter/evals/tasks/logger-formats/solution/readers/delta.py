from . import lines, reading


def read(text):
    found = []
    for line in lines(text):
        if line.startswith("@"):
            station, *numbers = line[1:].split()
            minute, step, tenths = map(int, numbers)
            found.append(reading(station, minute, tenths))
            continue
        for word in line.split():
            change, times = word.split("x") if "x" in word else (word, 1)
            if not found or int(times) < 1:
                raise ValueError(line)
            for _ in range(int(times)):
                minute += step
                if word != "?":
                    tenths += int(change)
                    found.append(reading(station, minute, tenths))
    return found
