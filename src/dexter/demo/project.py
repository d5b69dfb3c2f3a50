"""The goal of the demo, and every file that its scripted model writes."""

NAME = "wordtool"
CHECK = "sh check.sh"
FIRST_FILES = {
    "GOAL.md": """\
Build `words.sh`, a tool in POSIX sh that reads text from stdin.

- `sh words.sh count` prints how many words there are.
- `sh words.sh top N` prints the N most frequent words with their counts, whatever their case.
""",
    "check.sh": """\
for test in tests/*.sh; do
  [ ! -f "$test" ] || sh "$test" || exit 1
done
""",
}
FEATURES = [
    {
        "id": "count",
        "title": "Count the words",
        "stories": ["As a writer, I want to know how long my text is."],
        "criteria": ["`count` prints the number of words.", "Empty input gives 0."],
    },
    {
        "id": "top",
        "title": "List the most frequent words",
        "stories": ["As a writer, I want to see which words I overuse."],
        "criteria": ["`top N` prints N words, the most frequent first.", "Case is ignored."],
        "dependsOn": ["count"],
    },
]
QUESTION = {"question": "What is a word?", "assumption": "A run of letters and digits."}
DOCUMENTS = {
    ("clarify", ""): "# Clarifications\n\nThe input is English text.\n",
    ("clarify", "survey"): "# Survey\n\nThere is only check.sh, which runs tests/*.sh.\n",
    ("constitution", ""): "# Constitution\n\n- POSIX sh and its tools only.\n"
    "- Each command has a script in tests/.\n",
    ("specify", "count"): "# Count\n\n`count` prints the number of words on stdin, or 0.\n",
    ("plan", "count"): "# Plan\n\nA function puts each word on a line, and awk counts the lines.\n",
    ("tasks", "count"): "## Phase 1: Splitting\n- [ ] Write `words` in words.sh\n\n"
    "## Phase 2: The command\n- [ ] Add `count`\n",
    ("learnings", "count"): "- `words` in words.sh gives one word a line; build commands on it.\n",
    ("specify", "top"): "# Top\n\n`top N` prints `COUNT WORD` for the N most frequent words, in "
    "lower case. Ties are in alphabetical order.\n",
    ("plan", "top"): "# Plan\n\nSort the output of `words`, count with uniq, and sort by count.\n",
    ("tasks", "top"): "## Phase 1: The command\n- [ ] Add `top`\n",
    ("learnings", "top"): "- Fold the case before sorting, or uniq counts `The` and `the` apart.\n",
}
_EXPECT = """\
expect() {
  [ "$1" = "$2" ] || { printf 'expected:\\n%s\\ngot:\\n%s\\n' "$1" "$2"; exit 1; }
}
"""
TESTS = {
    "count": _EXPECT
    + """\
expect 4 "$(echo 'One, two -- three four.' | sh words.sh count)"
expect 0 "$(printf '' | sh words.sh count)"
""",
    "top": _EXPECT
    + """\
expect '3 the
2 cat' "$(echo 'The cat saw the other cat. THE END' | sh words.sh top 2)"
""",
}
SPLITTING = """\
# Reads text from stdin.

words() {
  tr -cs '[:alnum:]' '\\n' | grep .
}

# commands
"""
COUNT_COMMAND = (
    "# commands\n",
    """\
case $1 in
  count) words | awk 'END { print NR }' ;;
  *) echo "unknown command: $1" >&2; exit 2 ;;
esac
""",
)
"""Each of these is an edit: the old text and the new."""
TOP_COMMAND = (
    "  *) echo",
    """\
  top) words | sort | uniq -c | sort -k1,1nr -k2 | awk -v n="$2" 'NR <= n { print $1, $2 }' ;;
  *) echo""",
)
TOP_FIX = ("top) words |", "top) words | tr '[:upper:]' '[:lower:]' |")
OTHER_TOP_COMMAND = (
    "  *) echo",
    """\
  top) words | awk '{ seen[tolower($0)]++ } END { for (word in seen) print seen[word], word }' |
    sort -k1,1nr -k2 | head -n "$2" ;;
  *) echo""",
)
WORDS = {
    "clarify": (
        "I have read the goal. It leaves one thing open that changes every count, so I will note "
        "what is here and then ask.",
        "",
    ),
    "constitution": (
        "The goal asks for POSIX sh, so that is the first rule for all later stages.",
        "The project's rules are written down.",
    ),
    "manifest_extraction": (
        "There are two features. Listing words needs the splitting that counting brings, so "
        "counting comes first.",
        "",
    ),
    "specify": (
        "First, exactly what this command must print.",
        "The specification is written, with its edge cases.",
    ),
    "plan": (
        "The standard tools can do all of this, so the plan is short.",
        "The plan is written.",
    ),
    "tasks": (
        "I will list the tasks and write the test now. It must fail until the feature exists.",
        "",
    ),
    "implement": (
        "Now the code for this phase, as the plan has it.",
        "This phase is done, and it should all work.",
    ),
    "again": (
        "This time I will count in awk, which can ignore case as it goes.",
        "`top` is added, and takes **The** and **the** for one word.",
    ),
    "fix": (
        "I said it was done, but the check failed. Let me run the test and see why.",
        "`top` counted **The** and **the** apart. It now folds the case, and the test passes.",
    ),
    "verify": ("I will read the code against each criterion.", ""),
    "learnings": (
        "One thing here is worth telling whoever builds the next feature.",
        "It is noted.",
    ),
    "resolve": (
        "Both sides changed the same lines. I will read them first.",
        "Both did the same job, so I kept the lines of the version that is merged in.",
    ),
}
"""What the model says on the page as each step begins, and as it ends unless it submits."""
