#!/bin/sh
dry=false
if [ "${1-}" = -n ]; then
    dry=true
    shift
fi
if [ $# -ne 2 ] || [ ! -d "$1" ]; then
    echo "usage: file-inbox.sh [-n] INBOX ARCHIVE" >&2
    exit 2
fi
moved=0 duplicates=0 conflicts=0

for path in "$1"/[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*; do
    [ -f "$path" ] && [ ! -L "$path" ] || continue
    name=${path##*/}
    rest=${name#*-}
    folder=$2/${name%%-*}/${rest%%-*}
    if [ ! -e "$folder/$name" ]; then
        $dry || { mkdir -p -- "$folder" && mv -- "$path" "$folder/"; }
        moved=$((moved + 1))
    elif cmp -s -- "$path" "$folder/$name"; then
        $dry || rm -- "$path"
        duplicates=$((duplicates + 1))
    else
        printf 'conflict: %s\n' "$name" >&2
        conflicts=$((conflicts + 1))
    fi
done

echo "moved $moved, duplicates $duplicates, conflicts $conflicts"
[ "$conflicts" -eq 0 ]
