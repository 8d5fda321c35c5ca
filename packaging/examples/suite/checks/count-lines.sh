#!/bin/sh
expect() {
	printf '%b' "$2" >input.txt
	got=$(sh count.sh input.txt)
	[ "$got" -eq "$1" ] || { printf 'counted %s lines in "%s", not %s\n' "$got" "$2" "$1"; exit 1; }
}
expect 0 ''
expect 2 'one\ntwo\n'
expect 2 'one\ntwo'
