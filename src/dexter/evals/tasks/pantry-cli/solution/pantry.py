import argparse
import json
import sys
from collections import Counter
from copy import deepcopy
from datetime import date
from pathlib import Path

NEVER = "never"  # sorts after every date


def day(text):
    return date.fromisoformat(text).isoformat()


def arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("file", type=Path)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("add", "list", "use", "toss", "keep", "shop", "undo"):
        command = commands.add_parser(name)
        if name in ("add", "use", "keep"):
            command.add_argument("item", type=str.lower)
            command.add_argument("count", type=int)
        if name in ("use", "toss", "shop"):
            command.add_argument("--on", type=day, required=True)
        if name == "add":
            command.add_argument("--expires", type=day)
    args = parser.parse_args()
    if getattr(args, "count", 1) < (0 if args.command == "keep" else 1):
        parser.error("the count is too small")
    return args


def totals(batches):
    counts = Counter()
    for _, item, count in batches:
        counts[item] += count
    return counts


def apply(args, state):
    """Change the state, and return the counts to print."""
    batches = state["batches"]
    good = [batch for batch in batches if batch[0] >= getattr(args, "on", "")]
    if args.command == "list":
        return totals(batches)
    if args.command == "shop":
        return Counter(state["keep"]) - totals(good)
    if args.command == "toss":
        state["batches"] = good
        return totals(batches) - totals(good)
    if args.command == "add":
        batches.append([args.expires or NEVER, args.item, args.count])
    elif args.command == "keep":
        state["keep"] = dict(+Counter({**state["keep"], args.item: args.count}))
    else:
        wanted = args.count
        for batch in sorted(batch for batch in good if batch[1] == args.item):
            taken = min(wanted, batch[2])
            batch[2] -= taken
            wanted -= taken
        if wanted:
            sys.exit(f"there is not enough {args.item}")
        state["batches"] = [batch for batch in batches if batch[2]]
    return {}


def main():
    args = arguments()
    states = (
        json.loads(args.file.read_text()) if args.file.exists() else [{"batches": [], "keep": {}}]
    )
    if args.command == "undo":
        states.pop()
        if not states:
            sys.exit("there is nothing to undo")
    else:
        state = deepcopy(states[-1])
        for item, count in sorted(apply(args, state).items()):
            print(item, count)
        if state != states[-1]:
            states.append(state)
    args.file.write_text(json.dumps(states))


if __name__ == "__main__":
    main()
