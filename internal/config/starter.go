package config

import _ "embed"

//go:embed starter.toml
var starter string

// Starter is the commented file that `harness init` writes. As it stands, it starts nothing by itself.
func Starter() string { return starter }
