// Package ledger keeps the record of every run: append-only JSON lines, one
// file per UTC day, readable with or without a daemon. docs/ledger.md
// describes the format.
package ledger
