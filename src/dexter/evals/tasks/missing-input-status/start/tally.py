import sys


def main(path):
    with open(path) as file:
        print(sum(int(line) for line in file if line.strip()))


if __name__ == "__main__":
    main(sys.argv[1])
