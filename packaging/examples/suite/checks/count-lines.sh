#!/bin/sh
expect() {
	printf '%b' "$2" >input.txt
	got=$(sh count.sh input.txt)
	[ "$got" -eq "$1" ] || { echo "counted $got lines in '$2', not $1"; exit 1; }
}
expect 0 ''
expect 2 'one\ntwo\n'
expect 2 'one\ntwo'
