#!/bin/sh
# Prints the number of lines in the file $1.
wc -l <"$1"
