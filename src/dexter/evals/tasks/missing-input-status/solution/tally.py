import sys


def main(path):
    try:
        with open(path) as file:
            print(sum(int(line) for line in file if line.strip()))
    except FileNotFoundError:
        print(f"{path} does not exist", file=sys.stderr)
        sys.exit(93)


if __name__ == "__main__":
    main(sys.argv[1])
