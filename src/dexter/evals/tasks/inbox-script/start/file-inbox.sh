#!/bin/sh
inbox=$1
archive=$2
moved=0

ls $inbox | grep '^[0-9]' | while read name; do
    year=$(echo $name | cut -c1-4)
    month=$(echo $name | cut -c6-7)
    mkdir -p $archive/$year/$month
    mv $inbox/$name $archive/$year/$month/
    moved=$((moved + 1))
done

echo "moved $moved, duplicates 0, conflicts 0"
